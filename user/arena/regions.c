#include <inttypes.h>
#include <string.h>

#include "arena/internal.h"
#include "support/system.h"

enum {
	FIRST_ORDER = 1 << 20 /* after those of all probes */
};

struct regions *regions_new(const struct strings *patterns)
{
	struct regions *regions = xcalloc(1, sizeof(*regions));

	EACH (pattern, *patterns)
		APPEND(regions->patterns, xstrdup(*pattern));
	return regions;
}

struct subject *regions_subject(struct regions *regions, const char *name, const char *object)
{
	EACH (known, regions->subjects)
		if (!strcmp((*known)->name, name) && !strcmp((*known)->object, object))
			return *known;
	struct subject *subject = xcalloc(1, sizeof(*subject));

	*subject = (struct subject){ xstrdup(name), xstrdup(object), .probe = "libfuncstat",
				     .order = FIRST_ORDER + regions->subjects.count };
	return *APPEND(regions->subjects, subject);
}

static int add_claim(struct regions *regions, struct arena *arena, pid_t pid, const char *object)
{
	if (!arena)
		return -1;
	struct claim *claim = *APPEND(regions->claims, xcalloc(1, sizeof(*claim)));

	claim->arena = arena;
	claim->pid = pid;
	claim->object = xstrdup(object);
	EACH (pattern, regions->patterns)
		if (!strpbrk(*pattern, "*?["))
			regions_subject(regions, *pattern, object);
	return 0;
}

int regions_add_process(struct regions *regions, pid_t pid, const char *object)
{
	return add_claim(regions, arena_claim_process(pid), pid, object);
}

int regions_add_command(struct regions *regions, const char *object)
{
	return add_claim(regions, arena_make_for_children(), 0, object);
}

/* The id that a thread has in its own pid namespace. */
static uint32_t own_id(pid_t tid)
{
	SCOPED char *ids = read_field("NSpid", "/proc/%d/status", tid);

	return ids && strrchr(ids, '\t') ? strtoul(strrchr(ids, '\t'), NULL, 10) : (uint32_t)tid;
}

static void plan_events(const struct claim *claim, const struct plan *options,
			struct arena_plan *plan)
{
	SCOPED char *seccomp = read_field("Seccomp", "/proc/%d/status", claim->pid);
	bool filtered = seccomp && strcmp(seccomp, "0") != 0;

	for (uint32_t v = 0; v < plan->values; v++) {
		const struct perf_event_attr *attr = &options->events->at[v].attr;

		plan->events[v] = (struct arena_event){
			attr->config,	    attr->config1,	  attr->config2, attr->type,
			attr->exclude_user, attr->exclude_kernel, filtered
		};
		plan->minimum[v] = options->minimum[v];
	}
	if (filtered && plan->values > 1)
		APPEND(*options->notes,
		       formatted("the regions of process %d have only their time: its seccomp "
				 "filter might kill it for opening a counter",
				 claim->pid));
}

static void start_claim(const struct regions *regions, const struct claim *claim)
{
	const struct plan *options = regions->options;
	struct arena_plan plan = {
		.skip = options->skip,
		.limit = options->limit,
		.values = options->events->count,
		.split = options->split == SPLIT_THREAD	   ? ARENA_BY_THREAD
			 : options->split == SPLIT_PROCESS ? ARENA_BY_PROCESS
							   : ARENA_WHOLE,
		.only_pid = options->no_children ? options->command : 0,
		.raw = options->raw,
		.trace = options->stream == STREAM_CALLS,
	};
	char *end = plan.patterns;
	size_t tids = 0;
	bool whole = false;

	EACH (pattern, regions->patterns)
		end = stpcpy(end, *pattern) + 1;
	EACH (pid, options->pids)
		whole |= *pid == claim->pid;
	EACH (tid, options->tids)
		if (!whole)
			plan.only_tids[tids++] = own_id(*tid);
	plan_events(claim, options, &plan);
	claim->arena->plan = plan;
	arena_switch(claim->arena, true);
}

void regions_start(struct regions *regions, const struct plan *options)
{
	if (!regions)
		return;
	regions->options = options;
	EACH (claim, regions->claims)
		start_claim(regions, *claim);
}

static void note_gaps(const struct claim *claim, const struct plan *options)
{
	const struct arena_progress *progress = &claim->arena->progress;
	uint64_t nameless = LOAD(progress->nameless);

	if (!claim->pid && !LOAD(progress->users))
		APPEND(*options->notes,
		       formatted("no regions were measured: %s did not load libfuncstat",
				 claim->object));
	if (nameless)
		APPEND(*options->notes, formatted("%" PRIu64 " " NAMELESS_NOTE, nameless));
	for (size_t v = 1; v < options->events->count; v++) {
		int error = (int)LOAD(progress->errors[v]);

		if (error)
			APPEND(*options->notes,
			       formatted("%s could not count %s in its regions: %s. A program "
					 "opens its own counters, so without root it needs :u and "
					 "kernel.perf_event_paranoid at 2 or less",
					 claim->object, options->events->at[v].name,
					 strerror(error)));
	}
}

void regions_stop(struct regions *regions)
{
	if (!regions || !regions->options)
		return;
	regions->stopped = true;
	EACH (claim, regions->claims)
		arena_switch((*claim)->arena, false);
	EACH (claim, regions->claims) {
		claim_await_writers(*claim, (*claim)->bank);
		note_gaps(*claim, regions->options);
	}
}

bool regions_reached_limit(const struct regions *regions)
{
	return regions && regions->options && regions->options->limit &&
	       LOAD(regions->claims.at[0]->arena->progress.ended) >= regions->options->limit;
}

void regions_free(struct regions *regions)
{
	if (!regions)
		return;
	EACH (claim, regions->claims) {
		arena_release((*claim)->arena);
		free((*claim)->object);
		free(*claim);
	}
	EACH (subject, regions->subjects) {
		subject_free(*subject);
		free(*subject);
	}
	strings_free(&regions->patterns);
	free(regions->claims.at);
	free(regions->subjects.at);
	free(regions);
}
