/* The back end of regions, which programs mark with libfuncstat and count themselves. */
#include <inttypes.h>
#include <string.h>

#include "backend/regions/internal.h"
#include "counter/counter.h"
#include "runtime/glob.h"
#include "support/system.h"

static bool is_only_inside(const struct regions *regions, const char *name)
{
	EACH (pattern, *regions->plan->regions)
		if (glob_matches(*pattern, name))
			return false;
	return true;
}

struct subject *regions_subject(struct regions *regions, const char *name, const char *object)
{
	EACH (known, regions->subjects)
		if (!strcmp((*known)->name, name) && !strcmp((*known)->object, object))
			return *known;
	struct subject *subject = xcalloc(1, sizeof(*subject));

	*subject =
		(struct subject){ xstrdup(name),
				  xstrdup(object),
				  .probe = "libfuncstat",
				  .flat = true,
				  .optional = is_only_inside(regions, name),
				  .order = regions->plan->first_order + regions->subjects.count };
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
	return 0;
}

static void plan_events(const struct claim *claim, const struct plan *options,
			struct arena_plan *plan)
{
	SCOPED char *seccomp = read_field("Seccomp", "/proc/%d/status", claim->pid);
	bool filtered = seccomp && strcmp(seccomp, "0") != 0;

	for (uint32_t v = 0; v < plan->values; v++) {
		plan->events[v] = arena_event_of(&options->events->at[v].attr);
		plan->events[v].off = filtered;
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
	const struct plan *options = regions->plan;
	struct arena_plan plan = {
		.skip = options->skip,
		.limit = options->limit,
		.values = options->events->count,
		.split = splits_need_threads(&options->splits) ? ARENA_BY_THREAD
			 : options->splits.count	       ? ARENA_BY_PROCESS
							       : ARENA_WHOLE,
		.only_pid = options->no_children ? options->command : 0,
		.raw = options->raw,
		.trace = options->stream == STREAM_CALLS,
		.tree = options->tree,
		.waits = options->waits,
		.kinds = counter_kinds(options->events),
	};
	char *end = plan.patterns;
	size_t tids = 0;
	bool whole = false;

	EACH (pattern, *regions->plan->regions)
		end = stpcpy(end, *pattern) + 1;
	EACH (pid, options->pids)
		whole |= *pid == claim->pid;
	EACH (tid, options->tids)
		if (!whole)
			plan.only_tids[tids++] = own_id(*tid);
	plan_events(claim, options, &plan);
	claim->arena->plan = plan;
	if (!claim->pid)
		regions->orders->plan = plan;
	arena_switch(claim->arena, true);
}

static void start_regions(void *self)
{
	struct regions *regions = self;

	/* With none to measure here, the marks reach the hooks while the arena has an owner. */
	if (!regions->plan->regions->count)
		return;
	regions->started = true;
	EACH (claim, regions->claims)
		start_claim(regions, *claim);
}

static void note_coverage(const struct claim *claim, const struct plan *options)
{
	const struct arena_progress *progress = &claim->arena->progress;
	uint64_t nameless = LOAD(progress->nameless);

	if (!claim->pid && !LOAD(progress->users))
		APPEND(*options->notes,
		       formatted("no regions were measured: %s did not load libfuncstat",
				 claim->object));
	if (nameless)
		APPEND(*options->notes, formatted("%" PRIu64 " " NAMELESS_NOTE, nameless));
	if (LOAD(progress->errors[0]))
		APPEND(*options->notes, xstrdup(UNMAPPED_NOTE));
	for (size_t v = 1; v < options->events->count; v++) {
		int error = (int)LOAD(progress->errors[v]);

		if (error)
			APPEND(*options->notes,
			       formatted("%s could not count %s in its regions: %s",
					 lbasename(claim->object), options->events->at[v].name,
					 counter_own_problem(error)));
	}
}

static void stop_regions(void *self)
{
	struct regions *regions = self;

	if (!regions->started)
		return;
	regions->stopped = true;
	EACH (claim, regions->claims)
		arena_switch((*claim)->arena, false);
	EACH (claim, regions->claims) {
		claim_await_writers(*claim, (*claim)->bank);
		note_coverage(*claim, regions->plan);
	}
}

bool regions_reached_limit(const struct regions *regions)
{
	return regions->started && regions->plan->limit &&
	       LOAD(regions->claims.at[0]->arena->progress.calls.ended) >= regions->plan->limit;
}

static void close_regions(void *self)
{
	struct regions *regions = self;

	EACH (claim, regions->claims) {
		arena_release((*claim)->arena);
		for (int row = 0; row < ARENA_ROWS; row++)
			free((*claim)->paths[row]);
		free((*claim)->object);
		free(*claim);
	}
	EACH (subject, regions->subjects) {
		subject_free(*subject);
		free(*subject);
	}
	free(regions->claims.at);
	free(regions->subjects.at);
	free(regions);
}

/* Such a library looks for its arena under another name, and would stay silent. */
static int refuse_old_library(const programs_t *programs)
{
	static const char variable[] = "FUNCSTAT_ARENA";

	EACH (program, *programs)
		EACH (object, program->objects)
			if (memmem((*object)->bytes, (*object)->size, variable, sizeof(variable)))
				return fail(
					"%s has the libfuncstat of an older release. Link it again "
					"with this one",
					(*object)->path);
	return 0;
}

static void *open_regions(const struct scope *scope)
{
	struct regions *regions = xcalloc(1, sizeof(*regions));
	int error = refuse_old_library(scope->programs);

	EACH (program, *scope->programs)
		if (program->pid && !error)
			error = add_claim(regions, arena_claim_process(program->pid), program->pid,
					  program->objects.count ? program->objects.at[0]->path
								 : "?");
	if (!error && !scope->running)
		error = add_claim(regions, arena_make_for_children(&regions->orders), 0, "");
	if (!error)
		return regions;
	close_regions(regions);
	return NULL;
}

static int attach_regions(void *self, const struct plan *plan)
{
	struct regions *regions = self;

	regions->plan = plan;
	EACH (claim, regions->claims) {
		if (!(*claim)->pid)
			(*claim)->object = reconcat((*claim)->object, plan->command_path, NULL);
		EACH (pattern, *plan->regions)
			if (!strpbrk(*pattern, "*?[" INSIDE_MARK))
				regions_subject(regions, *pattern, (*claim)->object);
	}
	return 0;
}

#define NO_PROBES                                                                                  \
	("regions have no probes, so they do not go with events, branches, explain, --stack or "   \
	 "--max-overhead")
#define NO_KEYS                                                                                    \
	("a region knows only its thread and process, so it does not go with -C, -G or other "     \
	 "keys "                                                                                   \
	 "of --by")

const struct backend region_backend = {
	.cannot = {
		[NEED_ALL_PROCESSES] = "regions need a program: give -p or a command",
		[NEED_KERNEL_EVENTS] = NO_PROBES,
		[NEED_CPU_OR_CGROUP] = NO_KEYS,
		[NEED_CALLERS] = NO_KEYS,
		[NEED_OFF_CPU] = "regions have no off-cpu. It is time less task-clock",
		[NEED_STACKS] = NO_PROBES,
		[NEED_BUDGET] = NO_PROBES,
		[NEED_VALUES] = "expressions read a function's arguments, so they need functions as targets, and no regions",
	},
	.open = open_regions,
	.attach = attach_regions,
	.start = start_regions,
	.stream = regions_read_stream,
	.stop = stop_regions,
	.collect = regions_collect,
	.status = regions_status,
	.close = close_regions,
};
