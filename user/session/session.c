#include "session/session.h"

#include <sys/param.h>

#include "support/system.h"

static const struct backend *const backends[] = { &probe_backend, &hook_backend, &arena_backend };

struct driven {
	const struct backend *backend;
	void *self;
};

struct session {
	ARRAY(struct driven) parts;
	const struct driven *live; /* or NULL */
};

uint64_t plan_cpu_time(const struct plan *plan)
{
	uint64_t sum = 0;

	EACH (pid, plan->confined_to) {
		clockid_t clock;

		if (!clock_getcpuclockid(*pid, &clock))
			sum += cpu_time_ns(clock);
	}
	return sum;
}

struct session *session_open(const struct plan *plan)
{
	struct session *session = xcalloc(1, sizeof(*session));

	for (size_t i = 0; i < ARRAY_SIZE(backends); i++) {
		if (!backends[i]->accepts(plan))
			continue;
		void *self = backends[i]->open(plan);

		if (!self) {
			session_close(session);
			return NULL;
		}
		APPEND(session->parts, { backends[i], self });
	}
	EACH (part, session->parts)
		session->live = part->backend->live ? part : session->live;
	return session;
}

int session_attach(struct session *session)
{
	EACH (part, session->parts)
		if (part->backend->attach && part->backend->attach(part->self))
			return -1;
	return 0;
}

void session_start(struct session *session)
{
	EACH (part, session->parts)
		part->backend->start(part->self);
}

uint64_t session_tend(struct session *session)
{
	uint64_t next = UINT64_MAX;

	EACH (part, session->parts) {
		uint64_t due = part->backend->tend ? part->backend->tend(part->self) : next;

		next = MIN(next, due);
	}
	return next;
}

void session_stop(struct session *session)
{
	EACH (part, session->parts)
		part->backend->stop(part->self);
}

/* Backwards, as probes can be slow to come off. */
void session_close(struct session *session)
{
	if (!session)
		return;
	for (size_t i = session->parts.count; i--;)
		session->parts.at[i].backend->close(session->parts.at[i].self);
	free(session->parts.at);
	free(session);
}

void session_collect(struct session *session, struct profile *profile)
{
	struct profile found = {};

	EACH (part, session->parts)
		part->backend->collect(part->self, &found);
	profile_merge(profile, &found, KEEP_ALL);
	profile_free(&found);
}

struct session_status session_status(const struct session *session)
{
	struct session_status status = {};

	EACH (part, session->parts)
		part->backend->status(part->self, &status);
	return status;
}

int session_read_stream(struct session *session, const struct stream_reader *reader)
{
	int rows = 0;

	EACH (part, session->parts)
		rows += part->backend->stream(part->self, reader);
	return rows;
}

const struct subject *session_add(struct session *session, const struct target *target)
{
	return session->live->backend->live->add(session->live->self, target);
}

void session_remove(struct session *session, const struct subject *subject)
{
	session->live->backend->live->remove(session->live->self, subject);
}

void session_split(struct session *session, const struct subject *subject)
{
	if (session->live)
		session->live->backend->live->split(session->live->self, subject);
}

void session_focus(struct session *session, const struct strings *callees)
{
	session->live->backend->live->focus(session->live->self, callees);
}

const hot_spots_t *session_hot_spots(const struct session *session)
{
	static const hot_spots_t none;

	return session->live ? session->live->backend->live->hot_spots(session->live->self) : &none;
}
