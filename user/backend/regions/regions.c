/* The back end of regions, which programs mark with libfuncstat and count themselves. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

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
				  .probe = regions->agents ? "agent" : "libfuncstat",
				  .flat = true,
				  .optional = is_only_inside(regions, name),
				  .order = regions->plan->first_order + regions->subjects.count };
	return *APPEND(regions->subjects, subject);
}

struct claim *regions_add_claim(struct regions *regions, struct arena *arena, pid_t pid,
				const char *object)
{
	if (!arena)
		return NULL;
	struct claim *claim = *APPEND(regions->claims, xcalloc(1, sizeof(*claim)));

	claim->arena = arena;
	claim->pid = pid;
	claim->own_pid = pid ? own_id(pid) : 0;
	claim->object = xstrdup(object);
	return claim;
}

struct claim *regions_make_claim(struct regions *regions, pid_t pid, const char *object)
{
	struct arena_orders *orders;
	int fds[2];
	struct claim *claim = regions_add_claim(regions, arena_make(&orders, fds), pid, object);

	if (claim) {
		claim->orders = orders;
		memcpy(claim->fds, fds, sizeof(fds));
	}
	return claim;
}

static bool has_filter(const struct claim *claim)
{
	SCOPED char *seccomp = read_field("Seccomp", "/proc/%d/status", claim->pid);

	return seccomp && strcmp(seccomp, "0") != 0;
}

static void plan_events(const struct claim *claim, const struct plan *options,
			struct arena_plan *plan)
{
	bool filtered = has_filter(claim);

	for (uint32_t v = 0; v < plan->values; v++) {
		plan->events[v] = arena_event_of(&options->events->at[v].attr);
		plan->events[v].off = filtered;
		plan->minimum[v] = options->minimum[v];
	}
	/* An agent has made those system calls already. */
	if (options->explains && (!filtered || claim->orders)) {
		plan->events[plan->values++] =
			(struct arena_event){ .type = ARENA_STATES, .off = true };
		plan->events[plan->values++].off = true;
	}
}

void regions_write_plan(const struct regions *regions, const struct claim *claim)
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
		.tree = options->tree || options->explains,
		.waits = options->waits,
		.kinds = counter_kinds(options->events),
	};
	char *end = plan.patterns;
	size_t tids = 0;
	bool whole = false;

	EACH (pattern, *options->regions)
		end = stpcpy(end, *pattern) + 1;
	if (claim->pid && claim->orders && !options->inherit)
		plan.only_pid = claim->own_pid;
	EACH (pid, options->pids)
		whole |= *pid == claim->pid;
	EACH (tid, options->tids)
		if (!whole)
			plan.only_tids[tids++] = own_id(*tid);
	plan_events(claim, options, &plan);
	claim->arena->plan = plan;
	if (claim->orders)
		claim->orders->plan = plan;
}

static void start_claim(const struct regions *regions, const struct claim *claim)
{
	const struct plan *options = regions->plan;

	regions_write_plan(regions, claim);
	if (options->events->count > 1 && has_filter(claim))
		APPEND(*options->notes,
		       formatted("the regions of process %d have only their time: its seccomp "
				 "filter might kill it for opening a counter",
				 claim->pid));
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

static void note_coverage(const struct regions *regions, const struct claim *claim)
{
	const struct plan *options = regions->plan;
	const struct arena_progress *progress = &claim->arena->progress;
	uint64_t nameless = LOAD(progress->nameless);

	if (!claim->pid && !regions->agents && !LOAD(progress->users))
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
		note_coverage(regions, *claim);
	}
	if (regions->agents)
		regions_stop_agents(regions);
}

bool regions_reached_limit(const struct regions *regions)
{
	return regions->started && regions->plan->limit &&
	       LOAD(regions->claims.at[0]->arena->progress.calls.ended) >= regions->plan->limit;
}

static void close_regions(void *self)
{
	struct regions *regions = self;

	agents_free(regions->agents);
	EACH (claim, regions->claims) {
		arena_release((*claim)->arena);
		for (int row = 0; row < ARENA_ROWS; row++) {
			free((*claim)->paths[row]);
			free((*claim)->stacks[row] ? (*claim)->stacks[row]->frames.at : NULL);
			free((*claim)->stacks[row]);
		}
		for (int i = 0; (*claim)->orders && i < 2; i++)
			close((*claim)->fds[i]);
		free((*claim)->children.at);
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

static int claim_own_arenas(struct regions *regions)
{
	const struct scope *scope = regions->scope;

	if (refuse_old_library(scope->programs))
		return -1;
	EACH (program, *scope->programs)
		if (program->pid &&
		    !regions_add_claim(regions, arena_claim_process(program->pid), program->pid,
				       program->objects.count ? program->objects.at[0]->path : "?"))
			return -1;
	const struct claim *made = scope->running ? NULL : regions_make_claim(regions, 0, "");

	if (made)
		arena_pass_to_children(made->fds);
	return made || scope->running ? 0 : -1;
}

static void *open_regions(const struct scope *scope)
{
	struct regions *regions = xcalloc(1, sizeof(*regions));

	regions->scope = scope;
	if (!(scope->language ? regions_open_agents(regions) : claim_own_arenas(regions)))
		return regions;
	close_regions(regions);
	return NULL;
}

static int attach_regions(void *self, const struct plan *plan)
{
	struct regions *regions = self;

	regions->plan = plan;
	if (plan->explains && plan->events->count > MAX_VALUES - 2)
		return fail("explain takes at most %d events with regions", MAX_VALUES - 3);
	if (regions->agents && regions_start_agents(regions))
		return -1;
	EACH (claim, regions->claims) {
		if (!(*claim)->pid)
			(*claim)->object = reconcat((*claim)->object, plan->command_path, NULL);
		EACH (pattern, *plan->regions)
			if (!strpbrk(*pattern, "*?[" INSIDE_MARK))
				regions_subject(regions, *pattern, (*claim)->object);
	}
	return 0;
}

#define THESE "regions and the functions of Java and Python "
#define NO_PROBES                                                                                  \
	(THESE "have no probes, so they do not go with events, branches, --stack or "              \
	       "--max-overhead")
#define NO_KEYS                                                                                    \
	(THESE "know only their thread and process, so they do not go with -C, -G or other keys "  \
	       "of --by")

const struct backend region_backend = {
	.cannot = {
		[NEED_ALL_PROCESSES] = (THESE "need a program: give -p or a command"),
		[NEED_KERNEL_EVENTS] = NO_PROBES,
		[NEED_CPU_OR_CGROUP] = NO_KEYS,
		[NEED_CALLERS] = NO_KEYS,
		[NEED_OFF_CPU] = (THESE "have no off-cpu. It is time less task-clock"),
		[NEED_STACKS] = NO_PROBES,
		[NEED_BUDGET] = NO_PROBES,
		[NEED_VALUES] = "expressions read a function's arguments, so they need native functions as targets, and no regions",
	},
	.open = open_regions,
	.attach = attach_regions,
	.start = start_regions,
	.tend = regions_tend,
	.stream = regions_read_stream,
	.stop = stop_regions,
	.collect = regions_collect,
	.status = regions_status,
	.close = close_regions,
};
