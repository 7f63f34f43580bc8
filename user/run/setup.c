/* Sets a run up: from a request to attached back ends. */
#include <string.h>

#include "arena.h"
#include "backend/bpf/features.h"
#include "counter/counter.h"
#include "run/internal.h"
#include "support/output.h"
#include "support/system.h"

enum {
	FEWEST_FILES = 128
};

/* Each counter on each CPU, and on older kernels each probe, is a descriptor. */
static int allow_files(struct child *child)
{
	getrlimit(RLIMIT_NOFILE, &child->files);
	struct rlimit files = child->files;

	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	if (files.rlim_max < FEWEST_FILES)
		return fail("funcstat needs at least %d open files. Raise ulimit -n", FEWEST_FILES);
	return 0;
}

/* Hooks and regions leave the command its environment and descriptors, so they come before it. */
static int open_backends(struct run *run)
{
	const struct request *request = run->request;
	struct planner *planner = &run->planner;
	const struct backend *first = request->targets.count   ? planner->chosen
				      : request->regions.count ? NULL
							       : &probe_backend;

	planner->scope.programs = &run->resolver.programs;
	planner->scope.language = request->language;
	planner->scope.listed = request->listed;
	planner->scope.environment = &run->child.environment;
	/* A uretprobe would hide the caller in a stack. */
	planner->scope.returns = request->returns ?: request->stacks ? RETURN_SITES : RETURN_AUTO;
	planner_start(planner, &run->resolver);
	run->session = planner->session;
	return (first == &probe_backend && features_require()) ||
	       (first && !session_open(run->session, first)) ||
	       (request_counts_all(request) && !session_open(run->session, &hook_backend)) ||
	       (request->regions.count && !session_open(run->session, &region_backend));
}

static int fork_command(struct run *run)
{
	const struct request *request = run->request;

	run->child.user = request->user;
	if (child_fork(&run->child, run->command_path, request->argv, !request->keeps_terminal))
		return -1;
	run->plan.command = run->planner.scope.running ? 0 : run->child.pid;
	if (run->plan.command && run->planner.scope.confined)
		APPEND(run->plan.confined_to, run->child.pid);
	return 0;
}

static int find_targets(struct run *run)
{
	const struct request *request = run->request;
	struct resolver *resolver = &run->resolver;

	resolver->query = query_is_empty(&run->query) ? NULL : &run->query;
	resolver->counters = run->events.count > 1;
	resolver->waits = run->plan.explains || plan_traces_trees(&run->plan);
	resolver->counts_jumps = request->hardware;
	EACH (event, run->events)
		resolver->counts_jumps |= counter_may_count_jumps(event);
	resolver->callees = request->callees;
	resolver->inside = request->inside;
	resolver->apart = request->budget > 0 && run->planner.chosen == &probe_backend;
	if (request->product == PRODUCT_BRANCHES)
		resolver->branches = request->hardware ? BRANCHES_BY_HARDWARE : BRANCHES_PROBED;
	if (request->product == PRODUCT_SAMPLES)
		return sampled_find_functions(run);
	if (resolver_add(resolver, &request->targets, &run->targets))
		return -1;
	if ((run->query.mistaken = request->tree && request->product != PRODUCT_CALLS &&
				   query_decides_late(&run->query)))
		return fail("a tree needs a call's row when it begins, so --where and --by cannot "
			    "use its result there");
	return 0;
}

static bool has_root(const struct run *run, const struct backend *backend)
{
	bool of_regions = backend == &region_backend ||
			  (backend == &hook_backend && planner_hooks_regions(&run->planner));

	EACH (target, run->targets)
		if (!target->callee && (target->backend ?: &probe_backend) == backend)
			return true;
	EACH (pattern, run->request->regions)
		if (of_regions && **pattern != *INSIDE_MARK)
			return true;
	return false;
}

/* Returns one that could never count, as its back end has no target. */
static const char *stray_inside(const struct run *run)
{
	EACH (target, run->targets)
		if (target->callee && !has_root(run, target->backend ?: &probe_backend))
			return target->name;
	EACH (pattern, run->request->regions)
		if (!has_root(run, planner_hooks_regions(&run->planner) ? &hook_backend
									: &region_backend))
			return *pattern + 1;
	return NULL;
}

/* Each back end counts, and nests, only its own calls. */
static int weigh_mixture(struct run *run)
{
	const struct request *request = run->request;
	bool both = session_has(run->session, &probe_backend) &&
		    session_has(run->session, &hook_backend);
	const char *stray = stray_inside(run);

	if ((run->query.mistaken = stray))
		return fail(
			"%s cannot be seen inside the targets, as it is measured in another way. "
			"Probes see user and kernel functions together, and --hook sees user "
			"functions and regions",
			stray);
	if (both && (run->query.mistaken = request->limit || request->skip))
		return fail("-n and --skip cannot count hooked and kernel functions together");
	if (both && (run->query.mistaken = request->tree && request->budget > 0))
		return fail("in the kernel, " NO_TREE_IN_WINDOWS);
	if (both && request->tree)
		APPEND(run->resolver.notes,
		       xstrdup("hooks cannot see the kernel, so each kind has its own tree"));
	if (request->tree && request->regions.count && run->targets.count &&
	    !planner_hooks_regions(&run->planner))
		APPEND(run->resolver.notes,
		       formatted("%ss cannot see these regions, so each kind has its own tree",
				 run->planner.chosen->verb));
	return both ? features_require() : 0;
}

static int weigh_targets(struct run *run)
{
	if (weigh_mixture(run) || scope_settle(run))
		return -1;
	if (run->request->paths)
		APPEND(run->resolver.notes,
		       xstrdup(run->request->hardware
				       ? "the CPU hands its records over in batches, so a branch "
					 "has "
					 "only the time of its batch"
				       : "each branch is a probe that takes a microsecond or more. "
					 "The times of a path include that, and the time of its "
					 "call "
					 "does not"));
	if (run->request->product == PRODUCT_SAMPLES)
		return 0;
	if (run->planner.chosen == &hook_backend) {
		events_weigh_tail_calls(run);
		return 0;
	}
	run->audit = audit_new(&run->targets, &run->resolver.programs, run->plan.command,
			       &run->resolver.notes);
	return run->audit ? 0 : -1;
}

static void start_symbolizer(struct run *run)
{
	struct symbolizer *symbolizer = run->plan.symbolizer = run->query.symbolizer =
		symbolizer_new();

	EACH (program, run->resolver.programs)
		if (program->pid)
			symbolizer_know(symbolizer, program->pid);
	if (run->plan.command || run->plan.inherit || !run->resolver.programs.count)
		symbolizer_follow(symbolizer, run->plan.command ?: -1);
}

static enum stream stream_of(const struct request *request)
{
	if (request->product == PRODUCT_CALLS || request->product == PRODUCT_EXPLANATION ||
	    request->paths)
		return STREAM_CALLS;
	return request->product == PRODUCT_OCCURRENCES ? STREAM_OCCURRENCES
	       : request->product == PRODUCT_SAMPLES   ? STREAM_STACKS
	       : request_samples(request)	       ? STREAM_SAMPLES
						       : STREAM_NONE;
}

static struct plan plan_of(struct run *run)
{
	const struct request *request = run->request;
	struct plan plan = { .events = &run->events,
			     .programs = &run->resolver.programs,
			     .pids = request->pids,
			     .tids = request->tids,
			     .inherit = request->inherit,
			     .no_children = request->no_inherit,
			     .cgroup = -1,
			     .skip = request->skip,
			     .limit = request->limit,
			     .query = &run->query,
			     .split_on_demand = request->product == PRODUCT_LIVE,
			     .budget = request->budget,
			     .raw = request->raw,
			     .hardware = request->hardware,
			     .stream = stream_of(request),
			     .stacks = request->stacks,
			     .tree = request->tree,
			     .paths = request->paths,
			     .waits = request->waits,
			     .explains = request->product == PRODUCT_EXPLANATION,
			     .notes = &run->resolver.notes };

	if (request->product == PRODUCT_SAMPLES)
		plan.period = request->period;
	if (plan.split_on_demand)
		splits_parse(&plan.splits, "thread");
	else if (request->product != PRODUCT_CALLS)
		plan.splits = request->splits;
	plan.shows_intervals = request->interval || request->collects_often || plan.split_on_demand;
	/* Callers and branches are named as the run goes, while their processes can be read. */
	plan.intervals = plan.shows_intervals || splits_have(&plan.splits, SPLIT_CALLER) ||
			 (request->product == PRODUCT_BRANCHES && !request->paths);
	return plan;
}

static void complete_plan(struct run *run)
{
	struct plan *plan = &run->plan;

	bool names_addresses = query_names_symbols(&run->query) || indirect_is_followed(run);

	/* A trace too is collected during the run, to drop what came while callees were sought. */
	plan->intervals |= plan->stream ? indirect_is_followed(run) : names_addresses;
	/* In explain, minimums separate slow calls from typical ones, and filter none. */
	if (!plan->explains)
		memcpy(plan->minimum, run->minimums, sizeof(plan->minimum));
	plan->sampled = run->sampled.count ? &run->sampled.at[run->sampled.count - 1] : NULL;
	plan->blocks = plan->stream == STREAM_STACKS
			       ? event_is_clock(plan->sampled)
			       : plan->stream == STREAM_SAMPLES && run->request->off_cpu;
	if (plan->sampled || plan->stacks || run->resolver.branches || names_addresses ||
	    (session_has(run->session, &probe_backend) && splits_have(&plan->splits, SPLIT_CALLER)))
		start_symbolizer(run);
	follower_prepare(run);
}

static void describe(struct run *run)
{
	const struct request *request = run->request;
	bool advises =
		request->same_by_hooks.count && planner_advises_hooks(&run->planner, &run->targets);

	uname(&run->machine);
	if (request->minimums.count)
		run->minimum = text_join(&request->minimums, SIZE_MAX);
	run->cpu = cpu_model();
	run->blank = (struct profile){
		.splits = run->plan.splits,
		.minimum = run->plan.explains ? NULL : run->minimum,
		.slow_from = run->plan.explains ? run->minimum : NULL,
		.explains = run->plan.explains,
		.where = run->query.where.text,
		.per = run->query.per.text,
		.key = request->query.key,
		.raw = request->raw,
		.tree = request->tree,
		.budget = request->budget,
		.branches = run->resolver.branches ? hardware_names[request->hardware] : NULL,
		.origin = { FUNCSTAT_VERSION, run->machine.nodename, run->machine.release,
			    run->machine.machine, run->cpu, request->argv, &run->resolver.notes },
		.advice = advises ? &request->same_by_hooks : NULL,
	};
	EACH (event, run->events)
		APPEND(run->blank.measures, { event->name, event->unit, event->per_ns });
}

int run_attach(struct run *run, const struct request *request)
{
	*run = (struct run){ request, .planner.request = request };
	run->plan = plan_of(run);
	run->planner.chosen = planner_choose(request, &run->resolver.notes);
	if (events_choose(run) || query_parse(&run->query, &request->query, &request->splits))
		return EXIT_USAGE;
	if (allow_files(&run->child) || ready_file_check(request->ready_file) || scope_find(run) ||
	    open_backends(run) || (request->argv && fork_command(run)) || find_targets(run) ||
	    weigh_targets(run))
		return run->query.mistaken ? EXIT_USAGE : EXIT_FAILURE;
	complete_plan(run);
	describe(run);
	run_hold_interrupt();
	return planner_attach(&run->planner, run->plan, &run->targets) ? EXIT_FAILURE
								       : EXIT_SUCCESS;
}
