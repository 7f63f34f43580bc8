/* Drives the back ends of one run together. */
#pragma once

#include "backend/backend.h"

struct session;

/* The scope outlives it. */
struct session *session_new(const struct scope *scope);
void session_free(struct session *session);

/* Gives a back end's `self`, and opens it if need be. NULL once that has reported why not. */
void *session_open(struct session *session, const struct backend *backend);
bool session_has(const struct session *session, const struct backend *backend);
/* Keeps copies of the plan and of its list of targets. A back end that fails is closed. */
int session_attach(struct session *session, const struct backend *backend, const struct plan *plan);
/*
 * Stops and closes a back end, which can then be opened again. Its rows keep their subjects, by
 * name. Returns false, and is to be called again, if the reader of the stream is held up.
 */
bool session_retire(struct session *session, const struct backend *backend);
/* The subject that rows will have for a target of a plan that is replaceable. */
const struct subject *session_subject(struct session *session, const struct target *target);

/* These are for all back ends that are attached. backend.h says what each does. */
void session_start(struct session *session);
uint64_t session_tend(struct session *session);
void session_stop(struct session *session);
void session_collect(struct session *session, struct profile *profile);
struct session_status session_status(const struct session *session);
/* May be called from one other thread. */
int session_read_stream(struct session *session, const struct stream_reader *reader);
/* Keeps that thread out. Returns false if it is held up in there. */
bool session_hold_stream(struct session *session);
void session_release_stream(struct session *session);

/* These are for the probes, and do nothing without them. */
void session_split(struct session *session, const struct subject *subject);
void session_focus(struct session *session, const struct strings *callees);
void session_sample_stacks(struct session *session, bool wanted);
const hot_spots_t *session_hot_spots(const struct session *session);
int session_change_cgroup(struct session *session);
