/* One run, over the back ends that its plan needs. */
#pragma once

#include "session/backend.h"

struct session;

/* Before the command is forked and the targets are found. The plan must outlive the session. */
struct session *session_open(const struct plan *plan);
/* Nothing counts before session_start(). */
int session_attach(struct session *session);
void session_start(struct session *session);
/* Does what has to be done now and then. Gives the time of now_ns() at which to call it again. */
uint64_t session_tend(struct session *session);
void session_stop(struct session *session);
void session_close(struct session *session);

/*
 * Takes the probes off, so that the plan's targets can change. Returns false, and is to be called
 * again, if the stream's reader is held up. Rows keep their subjects, by name.
 */
bool session_suspend(struct session *session);
int session_resume(struct session *session);
/* After the plan has got a new descriptor. */
int session_change_cgroup(struct session *session);

/* Adds the calls that have ended since the last time and, once stopped, those that have not. */
void session_collect(struct session *session, struct profile *profile);
struct session_status session_status(const struct session *session);

/* May be called from one other thread. Gives the number of rows read. */
int session_read_stream(struct session *session, const struct stream_reader *reader);

/* Probes one more function while sampling. Returns its subject, or NULL. */
const struct subject *session_add(struct session *session, const struct target *target);
void session_remove(struct session *session, const struct subject *subject);
/* Splits one subject by thread, or with NULL none. */
void session_split(struct session *session, const struct subject *subject);
/* From now on samples go to the callers of that chain of functions, innermost first, if any. */
void session_focus(struct session *session, const struct strings *callees);
/* The samples that the last session_collect() brought. They stay the session's. */
const hot_spots_t *session_hot_spots(const struct session *session);
