/* Decides which back end measures what. */
#pragma once

#include "resolve/resolve.h"
#include "run/request.h"
#include "run/session.h"

#define NO_TREE_IN_WINDOWS "--max-overhead probes one function at a time, so it cannot see a tree"

struct planner {
	const struct request *request;
	struct scope scope;
	struct session *session;
	const struct backend
		*chosen; /* for user functions. Those of the kernel always get probes */
};

/* Why a back end cannot do what is asked, as a sentence; or NULL. */
const char *planner_obstacle(const struct request *request, const struct backend *backend);
/* Probes, unless hooks are asked for or are all that is permitted. `notes` may be NULL. */
const struct backend *planner_choose(const struct request *request, struct strings *notes);

/* Has the resolver's functions placed by the back ends, once those and the scope are set. */
void planner_start(struct planner *planner, struct resolver *resolver);
/* Whether a back end is to measure the regions: hooks do where they can see the marks. */
bool planner_hooks_regions(const struct planner *planner);
/* Gives each back end that is open its share of the plan's targets, which it puts in that order. */
int planner_attach(struct planner *planner, struct plan plan, struct targets *targets);
/* Whether hooks would measure the same. */
bool planner_advises_hooks(const struct planner *planner, const struct targets *targets);
/* Whether each call has to be timed, to tell if it counts or to show it. */
bool planner_needs_all_times(const struct request *request);
