/* What one back end is to measure. It does not change once that has attached. */
#pragma once

#include <sched.h>

#include "counter/event.h"
#include "process/family.h"
#include "process/symbolizer.h"
#include "profile/occurrence.h"
#include "sites/target.h"
#include "value/query.h"

#define HOOK_RUNTIME_FILES "*/funcstat-*/hooks-*.so"
#define HOOK_RUNTIME "[funcstat's hooks]" /* in samples */

enum stream {
	STREAM_NONE,
	STREAM_CALLS,
	STREAM_OCCURRENCES,
	STREAM_SAMPLES, /* counted by function, for a run that can get probes later */
	STREAM_STACKS,	/* samples that have theirs */
};

enum hardware {
	HARDWARE_NONE,
	HARDWARE_LBR,
	HARDWARE_BTS
};

static const char *const hardware_names[] = { "probes", "lbr", "bts" };

/* A function whose inlined copies are to count as one with it. */
struct annotated {
	char *name;
	ino_t inode; /* of its object, or 0 in the kernel */
	const char *object;
	bool named; /* and not matched by a glob */
};

struct plan {
	const struct events *events; /* time first */
	const struct targets *targets;
	const struct strings *regions; /* globs of the names of those that it is to measure */
	uint32_t first_order;	       /* of its subjects, unless those are the probes' */
	bool replaceable;	       /* another plan may follow it during the run */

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
	bool split_on_demand; /* only the subject that is given to `split` */
	double budget;	      /* the share of the time that probes may take, or 0 for any */
	bool raw;
	bool resumes; /* the run has begun, with probes that have come off since */
	bool shows_intervals;
	bool intervals; /* results are collected while it runs */

	enum hardware hardware; /* that records branches */
	enum stream stream;
	const struct event *sampled; /* for occurrences and samples */
	uint64_t period;
	ARRAY(struct annotated) annotated;
	bool blocks; /* are followed, beside the samples */
	bool stacks, tree, paths;
	bool waits;    /* the target does, while the stream is full */
	bool explains; /* the stream of calls also has what they did */

	struct symbolizer *symbolizer; /* for callers and streams */
	struct strings *notes;
};

static inline bool plan_shows_values(const struct plan *plan)
{
	return plan->stream == STREAM_CALLS && (query_shows(plan->query) || plan->query->by.count);
}

/* Whether each row of the stream comes with the calls inside its own. */
static inline bool plan_traces_trees(const struct plan *plan)
{
	return plan->stream == STREAM_CALLS && plan->tree;
}

/* Whether inner calls have to be held until the call around them has ended. */
static inline bool plan_chooses_trees(const struct plan *plan)
{
	bool chooses = query_decides_late(plan->query);

	for (int v = 0; v < MAX_VALUES; v++)
		chooses |= plan->minimum[v] > 0;
	return chooses && plan_traces_trees(plan);
}
