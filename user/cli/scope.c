#include "cli/scope.h"

#include "process/wrappers.h"
#include "sites/safety.h"
#include "support/diag.h"

enum {
	MOST_NAMED = 2
};

void scope_of_command(struct run *run)
{
	const struct options *options = run->options;
	bool alone = !options->inherit;

	programs_of_command(&run->resolver.programs, &run->resolver.catalog, run->command_path,
			    options->argv);
	run->plan.command = run->child.pid;
	EACH (program, run->resolver.programs)
		alone = alone && program_stays_alone(program);
	/* Breakpoints go into one process or into all: the kernel has nothing in between. */
	if (options->no_inherit || alone)
		APPEND(run->plan.confined_to, run->child.pid);
}

/* The kernel ties a process's probes to its first thread, and leaves its children without. */
void scope_of_processes(struct run *run)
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
		       formatted("%s may start processes, so every user of %s is probed, and "
				 "slowed. --no-inherit spares the others",
				 lbasename(run->child.name), list));
	else if (shared.count)
		APPEND(run->resolver.notes, formatted("every user of %s is probed. Other processes "
						      "are slowed, but not counted",
						      list));
}

static void decide_on_children(struct run *run)
{
	bool user = run->options->command->id == TOP && !run->targets.count &&
		    !run->options->regions.count;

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

static void note_hooks(struct run *run)
{
	EACH (program, run->resolver.programs)
		if (program->pid && process_has_hooks(program->pid))
			APPEND(run->resolver.notes,
			       formatted("process %d has the hooks of another funcstat, and probes "
					 "miss the calls near them. If that one was killed, a run "
					 "with --hook takes them out",
					 program->pid));
}

int scope_settle(struct run *run)
{
	if (!run->resolver.programs.count)
		return 0;
	decide_on_children(run);
	if (run->plan.command)
		return refuse_copied_code(run);
	note_unloaded(run);
	note_hooks(run);
	return 0;
}
