/* The half of a run that comes before counting. */
#include "cli/run.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/hook_choice.h"
#include "cli/output.h"
#include "cli/scope.h"
#include "counter/counter.h"
#include "process/loader.h"
#include "support/system.h"

enum {
	FEWEST_FILES = 128
};

static int find_command(struct run *run)
{
	const char *name = run->options->argv[0],
		   *path = run->command_path = loader_find_command(name);

	if (!path || access(path, X_OK))
		return fail("cannot run %s: %s", name,
			    path ? strerror(errno) : "no such command on PATH");
	run->plan.command_path = run->resolver.programs.count ? NULL : path;
	return 0;
}

static int prepare_command(struct run *run)
{
	const struct options *options = run->options;
	const char *path = run->command_path;
	bool interactive = options->command->id == TOP && !options->batch && isatty(STDOUT_FILENO);

	run->child.user = options->user;
	if (child_fork(&run->child, path, options->argv, !interactive))
		return -1;
	/* With -p or -t the command only sets how long the run lasts, as in perf. */
	if (!run->resolver.programs.count)
		scope_of_command(run);
	return 0;
}

static int prepare_targets(struct run *run)
{
	const struct options *options = run->options;
	struct resolver *resolver = &run->resolver;

	if (CPU_COUNT(&options->cpus) && check_cpus(run->plan.cpus = &options->cpus))
		return -1;
	if (options->cgroup && (run->plan.cgroup = open_cgroup(options->cgroup)) < 0)
		return -1;
	if (choose_processes(options, resolver, &run->plan.confined_to) ||
	    (options->argv && find_command(run)) || !(run->session = session_open(&run->plan)) ||
	    (options->argv && prepare_command(run)))
		return -1;
	if (options->pids.count || options->tids.count)
		scope_of_processes(run);
	resolver_judge_programs(resolver, run->plan.confined_to.count);
	resolver->query = query_is_empty(&run->query) ? NULL : &run->query;
	resolver->counters = run->events.count > 1;
	resolver->counts_jumps = options->hardware;
	EACH (event, run->events)
		resolver->counts_jumps |= counter_may_count_jumps(event);
	resolver->callees = options->callees;
	resolver->apart = options->budget > 0;
	resolver->whole_only = resolver->patcher		  ? "--hook"
			       : options->budget > 0		  ? "--max-overhead"
			       : options->command->id == BRANCHES ? "branches"
								  : NULL;
	if (options->command->id == BRANCHES)
		resolver->branches = options->hardware ? BRANCHES_BY_HARDWARE : BRANCHES_PROBED;
	/* A uretprobe would hide the caller in a stack. */
	resolver->returns = options->returns ?: options->stacks ? RETURN_SITES : RETURN_AUTO;
	if (resolver_add(resolver, &options->targets, &run->targets))
		return -1;
	if ((run->query.mistaken = options->tree && query_decides_late(&run->query)))
		return fail("a tree needs a call's row when it begins, so --where and --by cannot "
			    "use its result there");
	run->plan.hooks_regions = resolver->patcher && options->regions.count &&
				  hooks_can_take_regions(&resolver->programs);
	if (options->tree && options->regions.count && run->targets.count &&
	    !run->plan.hooks_regions)
		APPEND(resolver->notes,
		       formatted("%ss cannot see these regions, so each kind has its own tree",
				 resolver_verb(resolver, false)));
	if (resolver->patcher) {
		hooks_weigh_tail_calls(run);
		return 0;
	}
	run->advice = hooks_advice(run);
	if (scope_settle(run))
		return -1;
	run->audit =
		audit_new(&run->targets, &resolver->programs, run->plan.command, &resolver->notes);
	return run->audit ? 0 : -1;
}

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

int run_prepare(struct run *run, const struct options *options)
{
	bool of_events = options->command->id == EVENTS;

	*run = (struct run){ .options = options,
			     .plan = { .events = &run->events,
				       .targets = &run->targets,
				       .pids = options->pids,
				       .tids = options->tids,
				       .inherit = options->inherit,
				       .no_children = options->no_inherit,
				       .cgroup = -1,
				       .skip = options->skip,
				       .limit = options->limit,
				       .query = &run->query,
				       .splits = options->command->id == TRACE ? (struct splits){}
									       : options->splits,
				       .regions = &options->regions,
				       .programs = &run->resolver.programs,
				       .environment = &run->child.environment,
				       .raw = options->raw,
				       .stacks = options->stacks,
				       .tree = options->tree,
				       .paths = options->paths,
				       .budget = options->budget,
				       .hardware = options->hardware,
				       .notes = &run->resolver.notes } };
	if (choose_events(options, of_events ? &run->sampled : &run->events) ||
	    query_parse(&run->query, &options->query, &options->splits))
		return EXIT_USAGE;
	if (of_events && (run->sampled.count != 2 || run->sampled.at[1].kind != EVENT_COUNTER ||
			  run->sampled.at[1].attr.type == PERF_TYPE_TRACEPOINT)) {
		note("events takes one perf event, such as -e page-faults, and no tracepoint");
		return EXIT_USAGE;
	}
	if (allow_files(&run->child) ||
	    (options->command->id != SERVE && output_check(options->output)) ||
	    ready_file_check(options->ready_file))
		return EXIT_FAILURE;
	if (hooks_are_wanted(options, &run->resolver.notes))
		run->plan.patcher = run->resolver.patcher = hooks_new_patcher(options);
	else
		run->plan.probes = options->targets.count || !options->regions.count;
	if (of_events)
		events_add(&run->events, "time");
	else if (run->plan.patcher || options->hook)
		add_register_events(options, &run->events);
	else
		add_default_events(options, &run->events, &run->resolver.notes);
	if (choose_minimums(options, &run->events, run->plan.minimum))
		return EXIT_USAGE;
	return !prepare_targets(run) ? EXIT_SUCCESS
	       : run->query.mistaken ? EXIT_USAGE
				     : EXIT_FAILURE;
}

static void start_symbolizer(struct run *run)
{
	struct symbolizer *symbolizer = run->plan.symbolizer = symbolizer_new();

	EACH (program, run->resolver.programs)
		if (program->pid)
			symbolizer_know(symbolizer, program->pid);
	if (run->plan.command || run->plan.inherit || !run->resolver.programs.count)
		symbolizer_follow(symbolizer, run->plan.command ?: -1);
}

static void describe(struct run *run)
{
	uname(&run->machine);
	if (run->options->minimums.count)
		run->minimum = text_join(&run->options->minimums, SIZE_MAX);
	run->cpu = cpu_model();
	run->blank = (struct profile){
		.splits = run->plan.splits,
		.minimum = run->plan.explains ? NULL : run->minimum,
		.slow_from = run->plan.explains ? run->minimum : NULL,
		.explains = run->plan.explains,
		.where = run->query.where.text,
		.per = run->query.per.text,
		.key = run->options->query.key,
		.raw = run->plan.raw,
		.tree = run->plan.tree,
		.budget = run->plan.budget,
		.branches = run->resolver.branches ? hardware_names[run->plan.hardware] : NULL,
		.origin = { FUNCSTAT_VERSION, run->machine.nodename, run->machine.release,
			    run->machine.machine, run->cpu, run->options->argv,
			    &run->resolver.notes },
		.advice = run->advice.count ? &run->advice : NULL,
	};
	EACH (event, run->events)
		APPEND(run->blank.measures, { event->name, event->unit, event->per_ns });
}

int run_attach(struct run *run)
{
	if (run->plan.sampled || run->plan.stacks ||
	    (run->plan.probes && splits_have(&run->plan.splits, SPLIT_CALLER)) ||
	    run->resolver.branches)
		start_symbolizer(run);
	describe(run);
	run_hold_interrupt();
	return session_attach(run->session) ? EXIT_FAILURE : EXIT_SUCCESS;
}
