#include "session/session.h"

#include <pthread.h>
#include <sys/param.h>

#include "session/successors.h"
#include "support/system.h"

static const struct backend *const backends[] = { &probe_backend, &hook_backend, &arena_backend };

struct driven {
	const struct backend *backend;
	void *self;
};

struct session {
	ARRAY(struct driven) parts;
	struct driven *live; /* or NULL. Its `self` is NULL while it is suspended */
	const struct plan *plan;

	pthread_mutex_t lock;	     /* against the thread that reads the stream */
	struct stream_reader reader; /* that it had last */
	ARRAY(void *) retired;	     /* rows still point to their subjects */
	struct profile carried;	     /* what they had not yet handed over */
	struct session_status past;
	struct successors successors;
};

enum {
	PATIENCE = 100 * MILLISECOND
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
	struct session *session = xmalloc(sizeof(*session));

	*session = (struct session){ .plan = plan, .lock = PTHREAD_MUTEX_INITIALIZER };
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
		uint64_t due =
			part->self && part->backend->tend ? part->backend->tend(part->self) : next;

		next = MIN(next, due);
	}
	return next;
}

void session_stop(struct session *session)
{
	EACH (part, session->parts)
		if (part->self)
			part->backend->stop(part->self);
}

/* Backwards, as probes can be slow to come off. */
void session_close(struct session *session)
{
	if (!session)
		return;
	for (size_t i = session->parts.count; i--;)
		if (session->parts.at[i].self)
			session->parts.at[i].backend->close(session->parts.at[i].self);
	profile_free(&session->carried);
	successors_free(&session->successors);
	EACH (self, session->retired)
		session->live->backend->close(*self);
	free(session->retired.at);
	free(session->parts.at);
	free(session);
}

static void collect_part(struct session *session, const struct driven *part, struct profile *found)
{
	size_t first = found->rows.count;

	part->backend->collect(part->self, found);
	for (size_t i = first;
	     part == session->live && session->retired.count && i < found->rows.count; i++)
		found->rows.at[i].subject =
			successors_find(&session->successors, found->rows.at[i].subject);
}

void session_collect(struct session *session, struct profile *profile)
{
	struct profile found = session->carried;

	session->carried = (struct profile){};
	EACH (part, session->parts)
		if (part->self)
			collect_part(session, part, &found);
	profile_merge(profile, &found, KEEP_ALL);
	profile_free(&found);
}

static void retire(struct session *session, struct driven *part)
{
	struct profile last = {};

	part->backend->stop(part->self);
	while (session->reader.call && part->backend->stream(part->self, &session->reader))
		;
	collect_part(session, part, &last);
	EACH (row, last.rows) {
		row->unmeasured[REASON_CUT_OFF] += row->unmeasured[REASON_IN_FLIGHT];
		row->unmeasured[REASON_IN_FLIGHT] = 0;
		if (!session->retired.count)
			successors_add(&session->successors, row->subject);
	}
	profile_merge(&session->carried, &last, KEEP_ALL);
	profile_free(&last);
	part->backend->status(part->self, &session->past);
	part->backend->detach(part->self);
	APPEND(session->retired, part->self);
	part->self = NULL;
}

bool session_suspend(struct session *session)
{
	uint64_t until = now_ns() + PATIENCE;

	if (!session->live->self)
		return true;
	if (pthread_mutex_clocklock(
		    &session->lock, CLOCK_MONOTONIC,
		    &(struct timespec){ (time_t)(until / SECOND), (long)(until % SECOND) }))
		return false;
	retire(session, session->live);
	pthread_mutex_unlock(&session->lock);
	return true;
}

int session_resume(struct session *session)
{
	const struct backend *backend = session->live->backend;
	void *self = backend->open(session->plan);

	if (self && backend->attach(self)) {
		backend->close(self);
		return -1;
	}
	if (!self)
		return -1;
	backend->start(self);
	successors_begin(&session->successors);
	pthread_mutex_lock(&session->lock);
	session->live->self = self;
	pthread_mutex_unlock(&session->lock);
	return 0;
}

int session_change_cgroup(struct session *session)
{
	const struct driven *live = session->live;

	return live && live->self ? live->backend->change_cgroup(live->self) : 0;
}

struct session_status session_status(const struct session *session)
{
	struct session_status status = session->past;

	EACH (part, session->parts)
		if (part->self)
			part->backend->status(part->self, &status);
	return status;
}

int session_read_stream(struct session *session, const struct stream_reader *reader)
{
	int rows = 0;

	pthread_mutex_lock(&session->lock);
	session->reader = *reader;
	EACH (part, session->parts)
		rows += part->self ? part->backend->stream(part->self, reader) : 0;
	pthread_mutex_unlock(&session->lock);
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
	if (subject && session->retired.count)
		subject = successors_current(&session->successors, subject);
	if (session->live && session->live->self)
		session->live->backend->live->split(session->live->self, subject);
}

void session_focus(struct session *session, const struct strings *callees)
{
	session->live->backend->live->focus(session->live->self, callees);
}

const hot_spots_t *session_hot_spots(const struct session *session)
{
	static const hot_spots_t none;

	return session->live && session->live->self
		       ? session->live->backend->live->hot_spots(session->live->self)
		       : &none;
}
