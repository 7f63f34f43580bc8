/* The half of a run that comes before counting. */
#include "cli/run.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "arena/regions.h"
#include "cli/output.h"
#include "probe/features.h"
#include "process/loader.h"
#include "process/wrappers.h"
#include "sites/safety.h"
#include "support/system.h"

enum {
	FEWEST_FILES = 128,
	MOST_NAMED = 3
};

static int prepare_command(struct run *run)
{
	const struct options *options = run->options;
	SCOPED char *path = loader_find_command(options->argv[0]);
	bool interactive = options->command->id == TOP && !options->batch && isatty(STDOUT_FILENO);

	if (!path || access(path, X_OK))
		return fail("cannot run %s: %s", options->argv[0],
			    path ? strerror(errno) : "no such command on PATH");
	if (run->plan.regions && !run->resolver.programs.count &&
	    regions_add_command(run->plan.regions, path))
		return -1;
	run->child.user = options->user;
	if (child_fork(&run->child, path, options->argv, !interactive))
		return -1;
	/* With -p or -t the command only sets how long the run lasts, as in perf. */
	if (run->resolver.programs.count)
		return 0;
	bool alone = !options->inherit;

	programs_of_command(&run->resolver.programs, &run->resolver.catalog, path, options->argv);
	run->plan.command = run->child.pid;
	EACH (program, run->resolver.programs)
		alone = alone && program_stays_alone(program);
	/* Breakpoints go into one process or into all: the kernel has nothing in between. */
	if (options->no_inherit || alone)
		APPEND(run->plan.confined_to, run->child.pid);
	return 0;
}

static bool is_probed(const struct run *run, const struct object *object)
{
	EACH (target, run->targets)
		if (target_touches(target, object))
			return true;
	return false;
}

static bool is_executable(const struct run *run, const struct object *object)
{
	EACH (program, run->resolver.programs)
		if (program->objects.count && program->objects.at[0] == object)
			return true;
	return false;
}

static void note_bystanders(struct run *run)
{
	SCOPED_STRINGS shared = {};

	EACH (object, run->resolver.catalog.objects)
		if (is_probed(run, *object) && !(run->plan.command && is_executable(run, *object)))
			APPEND(shared, xstrdup(lbasename((*object)->path)));
	SCOPED char *list = text_join(&shared, MOST_NAMED);

	if (shared.count && run->plan.command)
		APPEND(run->resolver.notes,
		       formatted(
			       "%s may start other processes, so the probes go into every user of "
			       "%s. Others are slowed but not counted; --no-inherit spares them",
			       run->child.name, list));
	else if (shared.count)
		APPEND(run->resolver.notes,
		       formatted("the probes go into every user of %s. Other processes are slowed "
				 "but not counted",
				 list));
}

static void decide_on_children(struct run *run)
{
	bool user = run->options->command->id == TOP && !run->targets.count && !run->plan.regions;

	EACH (target, run->targets)
		user |= target->object != NULL;
	run->plan.inherit = run->plan.command
				    ? !run->options->no_inherit && !(user && run->resolver.confined)
				    : run->options->inherit;
	if (!run->resolver.confined)
		note_bystanders(run);
}

static int refuse_copied_code(const struct run *run)
{
	EACH (program, run->resolver.programs) {
		EACH (object, program->objects) {
			const char *cause =
				program_copies_code(program, run->options->argv, *object);

			if (cause && is_probed(run, *object))
				return fail("cannot probe %s: %s copies its code, and the program "
					    "would die of "
					    "the copied breakpoints. Run it without that",
					    (*object)->path, cause);
		}
	}
	return 0;
}

/* The kernel ties a process's probes to its first thread, and leaves its children without. */
static void widen_processes(struct run *run)
{
	pids_t *confined = &run->plan.confined_to, below = processes_below(&run->options->pids);
	bool everyone = run->options->inherit;

	EACH (pid, *confined)
		everyone |= process_live_thread(*pid) != *pid;
	confined->count = everyone ? 0 : confined->count;
	if (below.count && !run->options->inherit && !run->options->no_inherit)
		APPEND(run->resolver.notes,
		       formatted("%zu child process%s not measured. Add --inherit to follow them",
				 below.count, below.count == 1 ? " is" : "es are"));
	EACH (pid, below)
		if (run->options->inherit)
			add_descendant(&run->resolver, *pid);
	free(below.at);
}

static void note_unloaded(struct run *run)
{
	EACH (object, run->resolver.catalog.objects) {
		if (is_probed(run, *object) &&
		    !program_has(resolver_program_of(&run->resolver, *object), *object))
			APPEND(run->resolver.notes,
			       formatted("%s is not loaded yet. Its calls count once it is",
					 (*object)->path));
	}
}

static int prepare_regions(struct run *run)
{
	EACH (event, run->events)
		if (event->kind == EVENT_OFF_CPU)
			return fail("regions have no off-cpu. It is time less task-clock");
	run->plan.regions = regions_new(&run->options->regions);
	EACH (program, run->resolver.programs)
		if (regions_add_process(run->plan.regions, program->pid,
					program->objects.count ? program->objects.at[0]->path
							       : "?"))
			return -1;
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
	    (options->regions.count && prepare_regions(run)) ||
	    (options->argv && prepare_command(run)))
		return -1;
	if (options->pids.count || options->tids.count)
		widen_processes(run);
	resolver_judge_programs(resolver, run->plan.confined_to.count);
	resolver->counters = run->events.count > 1;
	resolver->callees = options->callees;
	resolver->apart = options->budget > 0;
	resolver->whole_only = options->budget > 0		  ? "--max-overhead"
			       : options->command->id == BRANCHES ? "branches"
								  : NULL;
	if (options->command->id == BRANCHES)
		resolver->branches = options->hardware ? BRANCHES_BY_HARDWARE : BRANCHES_PROBED;
	/* A uretprobe would hide the caller in a stack. */
	resolver->returns = options->returns ?: options->stacks ? RETURN_SITES : RETURN_AUTO;
	if (resolver_add(resolver, &options->targets, &run->targets))
		return -1;
	if (resolver->programs.count)
		decide_on_children(run);
	if (resolver->programs.count && !run->plan.command)
		note_unloaded(run);
	if (run->plan.command && refuse_copied_code(run))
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
				       .no_children = options->no_inherit,
				       .cgroup = -1,
				       .skip = options->skip,
				       .limit = options->limit,
				       .split = options->split,
				       .raw = options->raw,
				       .stacks = options->stacks,
				       .tree = options->tree || options->callees,
				       .paths = options->paths,
				       .budget = options->budget,
				       .hardware = options->hardware,
				       .notes = &run->resolver.notes } };
	if (choose_events(options, of_events ? &run->sampled : &run->events))
		return EXIT_USAGE;
	if (of_events && (run->sampled.count != 2 || run->sampled.at[1].kind != EVENT_COUNTER)) {
		note("events takes one perf event, such as -e page-faults");
		return EXIT_USAGE;
	}
	if (allow_files(&run->child) || features_require() ||
	    (options->command->id != SERVE && output_check(options->output)) ||
	    ready_file_check(options->ready_file))
		return EXIT_FAILURE;
	if (of_events)
		events_add(&run->events, "time");
	else
		add_default_events(options, &run->events, &run->resolver.notes);
	if (choose_minimums(options, &run->events, run->plan.minimum))
		return EXIT_USAGE;
	return prepare_targets(run) ? EXIT_FAILURE : EXIT_SUCCESS;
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
	run->cpu =
		read_field("model name", "/proc/cpuinfo")
			?: read_line("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
	run->blank = (struct profile){
		.split = run->plan.split,
		.raw = run->plan.raw,
		.tree = run->plan.tree,
		.budget = run->plan.budget,
		.branches = run->resolver.branches ? hardware_names[run->plan.hardware] : NULL,
		.origin = { FUNCSTAT_VERSION, run->machine.nodename, run->machine.release,
			    run->machine.machine, run->cpu, run->options->argv,
			    &run->resolver.notes }
	};
	EACH (event, run->events)
		APPEND(run->blank.measures, { event->name, event->unit });
}

int run_attach(struct run *run)
{
	if (run->plan.sampled || run->plan.stacks || run->plan.split == SPLIT_CALLER ||
	    run->resolver.branches)
		start_symbolizer(run);
	describe(run);
	run_hold_interrupt();
	run->session = session_open(&run->plan);
	return run->session ? EXIT_SUCCESS : EXIT_FAILURE;
}
