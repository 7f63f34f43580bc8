/* The back end of hooks: jumps in a program's code, to a runtime that counts inside it. */
#include <math.h>
#include <unistd.h>

#include "backend/hooks/internal.h"
#include "backend/regions/claim.h"
#include "counter/counter.h"
#include "counter/sets.h"
#include "support/system.h"

#define IN_KERNEL "it is in the kernel, which only probes reach. Run funcstat with sudo"

enum {
	FEW_TARGETS = 256,
	LEAST_TIMING = 2 * MILLISECOND, /* to find the clock's rate */
	LAST_HOOKS_US = 1000,
	TENDING = 100 * MILLISECOND,
	/* For rows with labels, in each process. */
	LEAST_LABEL_BYTES = 32 << 20,
	MOST_LABEL_BYTES = 256 << 20
};

/* The closest of several tries, as any one may be interrupted. */
static struct moment this_moment(void)
{
	struct moment best = {};

	for (uint64_t try = 0, closest = UINT64_MAX; try < 16; try++) {
		uint64_t before = read_ticks(), ns = now_ns(), width = read_ticks() - before;

		if (width < closest) {
			closest = width;
			best = (struct moment){ ns, before + width / 2 };
		}
	}
	return best;
}

static uint64_t length_of_tick(struct moment since)
{
	while (now_ns() - since.ns < LEAST_TIMING)
		usleep(500);
	struct moment now = this_moment();

	return ((unsigned __int128)(now.ns - since.ns) << 32) / (now.ticks - since.ticks);
}

static void close_hooks(void *self);

static void *open_hooks(const struct scope *scope)
{
	struct hooked *hooked = xmalloc(sizeof(*hooked));

	*hooked = (struct hooked){ xcalloc(1, sizeof(struct patcher)), .fds = { -1, -1 },
				   .opened = this_moment() };
	hooked->patcher->attaches = scope->running;
	hooked->patcher->forgets_spans = scope->only_lists;
	if (scope->running)
		hooked->control = control_new(NULL);
	if (scope->running || !scope->environment || !preload_prepare(hooked, scope->environment))
		return hooked;
	close_hooks(hooked);
	return NULL;
}

static const char *place(void *self, struct target *target, const struct function_code *code)
{
	if (!target->object)
		return IN_KERNEL;
	return patcher_place(((struct hooked *)self)->patcher, target, code);
}

static const char *place_exits(void *self, struct target *target, const struct function_code *code)
{
	return patcher_place_exits(((struct hooked *)self)->patcher, target, code);
}

static const char *place_span(void *self, const struct target *target)
{
	if (target_is_in_kernel(target))
		return IN_KERNEL;
	return patcher_place_span(((struct hooked *)self)->patcher, target);
}

bool hooks_would_take(const struct target *target, bool running)
{
	return target->object && !target->object->go &&
	       !patcher_knows_harm(target->object, target->address) &&
	       (running || !object_is_static(target->object));
}

static bool keeps_givens(const struct plan *plan)
{
	return plan_shows_values(plan) || plan->query->per.root || query_is_late(plan->query);
}

static void choose_labels(struct hook_plan *settings, const struct plan *plan)
{
	bool many = plan->tree || plan->targets->count > FEW_TARGETS || keeps_givens(plan);

	settings->by_thread = splits_need_threads(&plan->splits);
	settings->by_process = splits_have(&plan->splits, SPLIT_PROCESS);
	settings->by_caller = splits_have(&plan->splits, SPLIT_CALLER);
	settings->by_value = splits_have(&plan->splits, SPLIT_VALUE);
	settings->label_limit = (many ? MOST_LABEL_BYTES : LEAST_LABEL_BYTES) / HOOK_UNIT;
	settings->per = plan->query->per.root;
	settings->given_size = keeps_givens(plan) ? sizeof(struct given) : 0;
}

static void choose_events(struct hook_plan *settings, const struct plan *plan)
{
	settings->kinds = counter_kinds(plan->events);
	settings->values = plan->events->count;
	settings->sets = sets_count(plan->events);
	settings->longest_turn = plan->shows_intervals ? LONGEST_SHOWN_TURN : 0;
	for (unsigned set = 0; set < settings->sets; set++)
		settings->off_in_set[set] = sets_others(plan->events, set);
	for (uint32_t v = 0; v < settings->values; v++) {
		settings->events[v] = arena_event_of(&plan->events->at[v].attr);
		settings->minimum[v] = plan->minimum[v];
		settings->instructions |= (v && counter_counts_instructions(&plan->events->at[v]))
					  << v;
	}
}

static bool has_spans(const struct plan *plan)
{
	EACH (target, *plan->targets)
		EACH (site, target->sites)
			if (site->site.flags & (SITE_SPAN | SITE_BOUNDS))
				return true;
	return false;
}

/* A trampoline knows a call's function, thread and time, but not its path, caller or values. */
static void choose_trampolines(struct hook_plan *settings, const struct plan *plan)
{
	settings->budget = (uint32_t)ceil(plan->budget * 1e6);
	settings->inner_calls = plan_traces_trees(plan);
	settings->holds_inner = plan_chooses_trees(plan);
	settings->recorder = settings->inner_calls && settings->values == 1 &&
			     !plan->query->arguments && !plan->regions->count && !has_spans(plan);
	settings->tallies =
		settings->recorder || (settings->budget && !plan->tree && !settings->by_caller &&
				       query_is_empty(plan->query) && !has_spans(plan));
}

static int check_values(const struct plan *plan)
{
	if (plan->budget > 0 && query_decides_late(plan->query))
		return fail("with --max-overhead, hooks count a call when it begins, so --where "
			    "and --by cannot use its result");
	EACH (target, *plan->targets)
		EACH (site, target->sites)
			if (site->site.formula && site->site.flags & (SITE_CLOSE | SITE_ENDS))
				return fail("hooks read only the arguments with which %s begins. "
					    "Leave --hook out, and probes read those of its end",
					    target->name);
	return 0;
}

static void choose_settings(struct hooked *hooked)
{
	const struct plan *plan = hooked->plan;
	const struct control_address *address = control_address(hooked->control);
	struct hook_plan *settings = &hooked->settings;
	char patterns[ARENA_PATTERNS] = "", *end = patterns;

	choose_labels(settings, plan);
	choose_events(settings, plan);
	choose_trampolines(settings, plan);
	settings->tree = plan->tree && !settings->inner_calls;
	settings->waits = plan->waits;
	settings->skip = plan->skip;
	settings->limit = plan->limit;
	settings->raw = plan->raw;
	settings->targets = plan->targets->count;
	settings->only_pid = hooked_attaches(hooked) ? !plan->inherit
			     : plan->no_children     ? plan->command
						     : 0;
	settings->page = getpagesize();
	settings->records = plan->stream == STREAM_CALLS;
	settings->record_givens = plan_shows_values(plan);
	settings->record_count = plan_shows_values(plan) ? HOOK_GIVEN_RECORDS : HOOK_RECORDS;
	memcpy(settings->token, address->token, HOOK_TOKEN);
	settings->control_name = draft_add_text(hooked, address->name);
	settings->control_path = address->path ? draft_add_text(hooked, address->path) : 0;
	EACH (pattern, *plan->regions)
		end = stpcpy(end, *pattern) + 1;
	settings->patterns =
		plan->regions->count ? draft_add(hooked, patterns, sizeof(patterns)) : 0;
}

static int attach_hooks(void *self, const struct plan *plan)
{
	struct hooked *hooked = self;

	hooked->plan = plan;
	if (check_values(plan))
		return -1;
	choose_settings(hooked);
	formulas_write(hooked);
	if (!cpu_clock_is_steady())
		APPEND(*plan->notes,
		       xstrdup("hooks take their time from the TSC, which the kernel has found "
			       "unstable "
			       "here, so times can be wrong. Probes use the kernel's clock"));
	hooked->reader = reader_new(hooked);
	if (layout_write(hooked))
		return -1;
	hooked->settings.tick = length_of_tick(hooked->opened);
	if (plan_memory_make(hooked) ||
	    control_open(hooked->control, hooked->fds, plan->no_children ? plan->command : 0))
		return -1;
	hooked->execs = execs_watch(plan);
	if (hooked_attaches(hooked))
		return running_attach(hooked);
	hooked->run_counters->execs[0].pid = plan->command;
	snprintf(hooked->run_counters->execs[0].path, sizeof(hooked->run_counters->execs[0].path),
		 "%s", plan->command_path);
	return 0;
}

static void start_hooks(void *self)
{
	struct hooked *hooked = self;

	hooked->started = true;
	STORE(hooked->memory->head.owner, gettid());
}

static uint64_t tend_hooks(void *self)
{
	struct hooked *hooked = self;

	execs_poll(hooked->execs, hooked->control);
	/* A stream is read on another thread, which then has the results to itself. */
	if (!hooked->settings.records)
		reader_sweep(hooked);
	reader_alert_threads(hooked);
	return now_ns() + TENDING;
}

static void stop_hooks(void *self)
{
	struct hooked *hooked = self;

	STORE(hooked->memory->head.owner, FUTEX_OWNER_DIED);
	reader_alert_threads(hooked);
	usleep(LAST_HOOKS_US);
	control_shut(hooked->control);
	execs_poll(hooked->execs, hooked->control);
	hooked->stopped = true;
	running_detach(hooked);
	STORE(hooked->memory->head.holder, FUTEX_OWNER_DIED);
	coverage_note(hooked);
}

static void close_hooks(void *self)
{
	struct hooked *hooked = self;

	if (!hooked->stopped)
		running_detach(hooked);
	control_free(hooked->control);
	plan_memory_free(hooked);
	execs_free(hooked->execs);
	reader_free(hooked->reader);
	EACH (object, hooked->objects) {
		free(object->moves.at);
		free(object->pages.at);
	}
	patcher_free(hooked->patcher);
	strings_free(&hooked->files);
	free(hooked->objects.at);
	free(hooked->processes.at);
	free(hooked->pids_before_attach.at);
	free(hooked);
}

const struct backend hook_backend = {
	"hook",
	"hooked",
	.cannot = {
		[NEED_ALL_PROCESSES] = "hooks go into chosen processes. Give -p, -t or a command after --",
		[NEED_KERNEL_EVENTS] = "hooks see no samples, branches or switches",
		[NEED_CPU_OR_CGROUP] = "a hook knows only its thread, process and caller, so it does not go with -C, -G, --by cpu or --by cgroup",
		[NEED_OFF_CPU] = "hooks cannot see the scheduler, so they have no off-cpu. It is time less task-clock",
		[NEED_STACKS] = "--stack is for probes, and does not go with --hook",
		[NEED_ALL_TIMES] = "with --max-overhead, hooks time only some calls. So it does not go with trace, --min, -n or --skip",
		[NEED_RETURN_MODE] = "--return is for probes, and does not go with --hook",
		[NEED_KEYS] = "hooks pair the ends of a span on one thread, so --key does not go with --hook",
	},
	.open = open_hooks,
	.place = place,
	.place_exits = place_exits,
	.place_span = place_span,
	.attach = attach_hooks,
	.start = start_hooks,
	.tend = tend_hooks,
	.stream = hooks_read_stream,
	.stop = stop_hooks,
	.collect = hooks_collect,
	.status = hooks_status,
	.close = close_hooks,
};
