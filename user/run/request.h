/* What a run is asked to do. The engine only reads it. */
#pragma once

#include <sched.h>

#include "backend/backend.h"

enum product {
	PRODUCT_PROFILE,
	PRODUCT_LIVE,	     /* a profile that a screen follows; with no target, of samples */
	PRODUCT_SAMPLES,     /* with their stacks, and with `hook` the calls of all functions */
	PRODUCT_CALLS,	     /* a row for each */
	PRODUCT_OCCURRENCES, /* of an event */
	PRODUCT_EXPLANATION,
	PRODUCT_BRANCHES,
};

struct request {
	enum product product;

	/* What is measured. */
	struct strings targets, regions, event_lists, metric_groups, minimums;
	struct strings inside;	  /* these count only under a target. Such regions have a mark */
	struct strings annotated; /* as targets are written, but they get no probes */
	enum language language;	  /* whose functions the regions are */
	struct strings *listed;	  /* takes their names, in a run that measures none; or NULL */
	struct query_words query;
	struct splits splits;
	uint64_t callees, period;
	enum hardware hardware;
	bool tree, paths, stacks, off_cpu, raw;

	/* Whose calls count. */
	pids_t pids, tids;
	cpu_set_t cpus;
	const char *cgroup, *user;
	char **argv; /* of a command, or NULL */
	bool inherit, no_inherit;

	/* When. Times are in ns. */
	uint64_t duration, delay, interval, limit, skip;
	const char *ready_file;

	/* How. */
	bool hook;	    /* or else fail */
	bool prefers_hooks; /* where they can do all that is asked */
	double budget;
	enum return_mode returns;
	bool waits;	     /* a program that writes rows itself does, if they are not read */
	bool collects_often; /* and not only at the end or at each interval */
	bool keeps_terminal; /* so the command gets no input */
	struct strings same_by_hooks; /* the words of that command line, to advise it */
	char *scope;		      /* those that say whose calls count, and for how long */
};

/* Reports what does not go together. */
int request_check(const struct request *request);

static inline bool request_names_processes(const struct request *request)
{
	return request->pids.count || request->tids.count;
}

static inline bool request_samples(const struct request *request)
{
	return request->product == PRODUCT_LIVE && !request->targets.count &&
	       !request->regions.count;
}

static inline bool request_counts_all(const struct request *request)
{
	return request->product == PRODUCT_SAMPLES && request->hook;
}

static inline bool request_names_events(const struct request *request)
{
	return request->event_lists.count || request->metric_groups.count;
}

static inline bool request_has_values(const struct request *request)
{
	const struct query_words *query = &request->query;

	return query->conditions.count || query->shown.count || query->arguments || query->per ||
	       query->key || splits_have(&request->splits, SPLIT_VALUE);
}
