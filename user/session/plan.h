/* What a run is to measure, whichever back end does it. */
#pragma once

#include <sched.h>

#include "counter/event.h"
#include "process/family.h"
#include "process/symbolizer.h"
#include "profile/occurrence.h"
#include "sites/target.h"
#include "value/query.h"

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
	const struct strings *regions; /* globs of their names */
	bool probes;		       /* there are targets, or events to sample */
	struct patcher *patcher;       /* if hooks measure the targets, in place of probes */
	bool hooks_regions;	       /* and the regions too */
	struct strings *environment;   /* takes "NAME=VALUE" for the command */

	/* Whose calls count. */
	const programs_t *programs;
	pids_t pids, tids;
	const char *command_path;
	pid_t command;		   /* waiting to exec */
	bool inherit, no_children; /* the second because the user said so */
	const cpu_set_t *cpus;
	int cgroup; /* a descriptor, or -1 */

	pids_t confined_to; /* the only processes that get breakpoints, if any */
	uint64_t skip, limit;
	uint64_t minimum[MAX_VALUES];
	const struct query *query;
	struct splits splits;
	bool split_on_demand; /* only the target given to session_split() */
	double budget;	      /* the share of the time that probes may take, or 0 for any */
	bool raw;
	bool resumes;	/* the run has begun, with probes that have come off since */
	bool intervals; /* results are collected while it runs */

	enum hardware hardware; /* that records branches */
	enum stream stream;
	const struct event *sampled; /* for occurrences and samples */
	uint64_t period;
	bool stacks, tree, paths;
	bool explains; /* the stream of calls also has what they did */

	struct symbolizer *symbolizer; /* for callers and streams */
	struct strings *notes;
};

static inline bool plan_shows_values(const struct plan *plan)
{
	return plan->stream == STREAM_CALLS && (query_shows(plan->query) || plan->query->by.count);
}

/* The CPU time of the processes that the probes are confined to, or 0. */
uint64_t plan_cpu_time(const struct plan *plan);
