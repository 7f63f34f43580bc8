/* The back ends of a run, each with its plan, and what is left of those that were retired. */
#include "run/session.h"

#include <pthread.h>
#include <sys/param.h>

#include "backend/subjects.h"
#include "run/lasting_subjects.h"
#include "support/system.h"

enum {
	PATIENCE = 100 * MILLISECOND,
	ORDERS_APART = 1 << 20
};

struct running_backend {
	const struct backend *backend;
	void *self; /* or NULL while it is closed */
	struct plan plan;
	struct targets targets;
	bool attached, started;
};

struct session {
	const struct scope *scope;
	struct running_backend parts[3];
	pthread_mutex_t lock;	     /* against the thread that reads the stream */
	struct stream_reader reader; /* that it had last */
	struct profile carried;	     /* what retired parts had not yet handed over */
	struct session_status past;
	struct lasting_subjects subjects;
};

#define EACH_ATTACHED(part, session)                                                               \
	for (typeof(&*(session)->parts) part = (session)->parts;                                   \
	     part < (session)->parts + ARRAY_SIZE((session)->parts); part++)                       \
		if (part->attached)

struct session *session_new(const struct scope *scope)
{
	struct session *session = xmalloc(sizeof(*session));

	*session = (struct session){ scope,
				     { { &probe_backend }, { &hook_backend }, { &region_backend } },
				     PTHREAD_MUTEX_INITIALIZER };
	return session;
}

static size_t index_of(const struct session *session, const struct backend *backend)
{
	size_t index = 0;

	while (session->parts[index].backend != backend)
		index++;
	return index;
}

static void close_part(struct running_backend *part)
{
	if (part->self)
		part->backend->close(part->self);
	*part = (struct running_backend){ part->backend };
}

/* Backwards, as probes can be slow to come off. */
void session_free(struct session *session)
{
	if (!session)
		return;
	for (size_t i = ARRAY_SIZE(session->parts); i--;)
		close_part(&session->parts[i]);
	profile_free(&session->carried);
	lasting_subjects_free(&session->subjects);
	free(session);
}

void *session_open(struct session *session, const struct backend *backend)
{
	struct running_backend *part = &session->parts[index_of(session, backend)];

	return part->self = part->self ?: backend->open(session->scope);
}

bool session_has(const struct session *session, const struct backend *backend)
{
	return session->parts[index_of(session, backend)].self;
}

int session_attach(struct session *session, const struct backend *backend, const struct plan *plan)
{
	size_t index = index_of(session, backend);
	struct running_backend *part = &session->parts[index];

	part->targets = *plan->targets;
	part->plan = *plan;
	part->plan.targets = &part->targets;
	part->plan.first_order = index * ORDERS_APART;
	if (backend->attach(part->self, &part->plan)) {
		close_part(part);
		return -1;
	}
	pthread_mutex_lock(&session->lock);
	part->attached = true;
	pthread_mutex_unlock(&session->lock);
	return 0;
}

void session_start(struct session *session)
{
	EACH_ATTACHED (part, session) {
		if (!part->started)
			part->backend->start(part->self);
		part->started = true;
	}
}

uint64_t session_tend(struct session *session)
{
	uint64_t next = UINT64_MAX;

	EACH_ATTACHED (part, session) {
		uint64_t due = part->backend->tend ? part->backend->tend(part->self) : next;

		next = MIN(next, due);
	}
	return next;
}

void session_stop(struct session *session)
{
	EACH_ATTACHED (part, session)
		part->backend->stop(part->self);
}

static void collect_part(struct session *session, const struct running_backend *part,
			 struct profile *found)
{
	size_t first = found->rows.count;

	part->backend->collect(part->self, found);
	for (size_t i = first; part->plan.replaceable && i < found->rows.count; i++)
		found->rows.at[i].subject =
			lasting_subject(&session->subjects, found->rows.at[i].subject);
}

void session_collect(struct session *session, struct profile *profile)
{
	struct profile found = session->carried;

	session->carried = (struct profile){};
	EACH_ATTACHED (part, session)
		collect_part(session, part, &found);
	profile_merge(profile, &found, KEEP_ALL);
	profile_free(&found);
}

static void keep_last_results(struct session *session, const struct running_backend *part)
{
	size_t first = session->carried.rows.count;

	part->backend->stop(part->self);
	while (session->reader.call && part->backend->stream(part->self, &session->reader))
		;
	collect_part(session, part, &session->carried);
	for (size_t i = first; i < session->carried.rows.count; i++) {
		int64_t *unmeasured = session->carried.rows.at[i].unmeasured;

		unmeasured[REASON_CUT_OFF] += unmeasured[REASON_IN_FLIGHT];
		unmeasured[REASON_IN_FLIGHT] = 0;
	}
	part->backend->status(part->self, &session->past);
}

bool session_hold_stream(struct session *session)
{
	uint64_t until = now_ns() + PATIENCE;

	return !pthread_mutex_clocklock(
		&session->lock, CLOCK_MONOTONIC,
		&(struct timespec){ (time_t)(until / SECOND), (long)(until % SECOND) });
}

void session_release_stream(struct session *session)
{
	pthread_mutex_unlock(&session->lock);
}

bool session_retire(struct session *session, const struct backend *backend)
{
	struct running_backend *part = &session->parts[index_of(session, backend)];

	if (!session_hold_stream(session))
		return false;
	if (part->attached)
		keep_last_results(session, part);
	close_part(part);
	session_release_stream(session);
	return true;
}

const struct subject *session_subject(struct session *session, const struct target *target)
{
	struct subject subject = subject_of_target(target, 0);

	subject.probe = target->backend->verb;
	const struct subject *lasting = lasting_subject(&session->subjects, &subject);

	subject_free(&subject);
	return lasting;
}

struct session_status session_status(const struct session *session)
{
	struct session_status status = session->past;

	EACH_ATTACHED (part, session)
		part->backend->status(part->self, &status);
	return status;
}

int session_read_stream(struct session *session, const struct stream_reader *reader)
{
	int rows = 0;

	pthread_mutex_lock(&session->lock);
	session->reader = *reader;
	EACH_ATTACHED (part, session)
		rows += part->backend->stream(part->self, reader);
	pthread_mutex_unlock(&session->lock);
	return rows;
}

void session_split(struct session *session, const struct subject *subject)
{
	const struct running_backend *probes = session->parts;
	struct subject own = { .order = subject ? subject->order : ORDERS_APART };

	if (subject && probes->plan.replaceable)
		own.order = lasting_subject_order(&session->subjects, subject);
	if (probes->attached)
		probes->backend->live->split(probes->self, own.order < ORDERS_APART ? &own : NULL);
}

void session_focus(struct session *session, const struct strings *callees)
{
	if (session->parts->attached)
		probe_backend.live->focus(session->parts->self, callees);
}

void session_sample_stacks(struct session *session, bool wanted)
{
	if (session->parts->attached)
		probe_backend.live->sample_stacks(session->parts->self, wanted);
}

const hot_spots_t *session_hot_spots(const struct session *session)
{
	static const hot_spots_t none;

	return session->parts->attached ? probe_backend.live->hot_spots(session->parts->self)
					: &none;
}

int session_change_cgroup(struct session *session)
{
	return session->parts->attached ? probe_backend.live->change_cgroup(session->parts->self)
					: 0;
}
