/* The loaded BPF programs and all that is attached to them. */
#pragma once

#include <sched.h>

#include "counter/event.h"
#include "process/family.h"
#include "process/symbolizer.h"
#include "profile/occurrence.h"
#include "sites/target.h"

struct session;

enum stream {
	STREAM_NONE,
	STREAM_CALLS,
	STREAM_OCCURRENCES,
	STREAM_SAMPLES,
};

enum hardware {
	HARDWARE_NONE,
	HARDWARE_LBR,
	HARDWARE_BTS
};

struct plan {
	const struct events *events; /* time first */
	const struct targets *targets;
	struct regions *regions; /* or NULL */

	/* Whose calls count. */
	pids_t pids, tids;
	pid_t command;		   /* waiting to exec */
	bool inherit, no_children; /* the second because the user said so */
	const cpu_set_t *cpus;
	int cgroup; /* a descriptor, or -1 */

	pids_t confined_to; /* the only processes that get breakpoints, if any */
	uint64_t skip, limit;
	enum split split;
	bool split_on_demand; /* only the target given to session_split() */
	double budget;	      /* the share of the time that probes may take, or 0 for any */
	bool raw;
	bool intervals; /* results are collected while it runs */

	enum hardware hardware; /* that records branches */
	enum stream stream;
	const struct event *sampled; /* for occurrences and samples */
	uint64_t period;
	uint64_t minimum[MAX_VALUES];
	bool stacks, tree, paths;

	struct symbolizer *symbolizer; /* for callers and streams */
	struct strings *notes;
};

/* Loads, attaches and calibrates. Nothing counts before session_start(). */
struct session *session_open(const struct plan *options);
void session_start(struct session *session);
void session_stop(struct session *session);
void session_close(struct session *session);

/* Does what has to be done now and then. Gives the time of now_ns() at which to call it again. */
uint64_t session_tend(struct session *session);
bool session_has_calls(const struct session *session);
bool session_reached_limit(const struct session *session);

/* What the probes of the calls collected so far have cost, in ns. */
struct overhead {
	uint64_t all, of_tail_calls;
};

struct overhead session_overhead(const struct session *session);
/* The CPU time of the processes that the probes are confined to, or 0. */
uint64_t session_cpu_time(struct session *session);

/* What has become of the processes whose calls count. */
struct process_counts {
	uint64_t unfollowed;	  /* their children */
	uint64_t exited, trapped; /* the second died of SIGTRAP */
	uint64_t leaderless;	  /* went on without their first thread */
	uint64_t calls_elsewhere; /* outside -C or -G */
};

struct process_counts session_processes(const struct session *session);

/* Adds the calls that have ended since the last time and, once stopped, those that have not. */
void session_collect(struct session *session, struct profile *profile);

/* Probes one more function while sampling. Returns its subject, or NULL. */
const struct subject *session_add(struct session *session, const struct target *target);
void session_remove(struct session *session, const struct subject *subject);
void session_split(struct session *session, const struct subject *subject);

struct stream_reader {
	void (*call)(void *context, const struct traced_call *call);
	void (*occurrence)(void *context, const struct occurrence *occurrence);
	void *context;
};

/* These three may be called from one other thread. The first gives the number of rows read. */
int session_read_stream(struct session *session, const struct stream_reader *reader);
uint64_t session_lost(const struct session *session);
uint64_t session_throttled(struct session *session);

/* The samples that the last session_collect() brought. They stay the session's. */
const hot_spots_t *session_hot_spots(const struct session *session);
