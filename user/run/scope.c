/* Finds the processes whose calls count, and says who else pays for their probes. */
#include "run/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "process/loader.h"
#include "process/wrappers.h"
#include "run/internal.h"
#include "sites/safety.h"
#include "support/system.h"

enum {
	MOST_NAMED = 2
};

static int add_process(struct resolver *resolver, pids_t *processes, pid_t id, bool thread)
{
	SCOPED char *group = read_field("Tgid", "/proc/%d/status", id);
	pid_t pid = group ? (pid_t)strtol(group, NULL, 10) : 0;

	if (!pid)
		return fail("no such %s: %d. See ps -e%s", thread ? "thread" : "process", id,
			    thread ? "L" : "");
	if (!thread && pid != id)
		return fail("%d is a thread of process %d. Use -t for it, or -p %d", id, pid, pid);
	if (pids_have(processes, pid))
		return 0;
	APPEND(*processes, pid);
	return program_of_process(APPEND(resolver->programs, {}), &resolver->catalog, pid);
}

int scope_add_processes(const struct request *request, struct resolver *resolver, pids_t *processes)
{
	char self[16] = "";

	if ((request->pids.count || request->tids.count) &&
	    (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	     strtol(self, NULL, 10) != getpid()))
		return fail("/proc is not that of funcstat's pid namespace. Mount one that is, as "
			    "unshare --mount-proc does");
	EACH (pid, request->pids)
		if (add_process(resolver, processes, *pid, false))
			return -1;
	EACH (tid, request->tids)
		if (add_process(resolver, processes, *tid, true))
			return -1;
	return 0;
}

char *cgroup_folder(const char *name)
{
	SCOPED char *mount = cgroup_mount();

	return starts_with(name, mount ?: "") ? xstrdup(name) : concat(mount, "/", name, NULL);
}

static int open_cgroup(const char *name)
{
	SCOPED char *mount = cgroup_mount();

	if (!mount)
		return fail("-G needs cgroup v2, which is not mounted");
	SCOPED char *path = cgroup_folder(name);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return fail("no cgroup %s under %s: %s. /proc/PID/cgroup names that of a process",
			    name, mount, strerror(errno));
	return fd;
}

static int check_cpus(const cpu_set_t *cpus)
{
	cpu_set_t online;

	online_cpus(&online);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus) && !CPU_ISSET(cpu, &online))
			return fail("CPU %d is not online. See lscpu", cpu);
	return 0;
}

static int find_command(struct run *run)
{
	const char *name = run->request->argv[0],
		   *path = run->command_path = loader_find_command(name);

	if (!path || access(path, X_OK))
		return fail("cannot run %s: %s", name,
			    path ? strerror(errno) : "no such command on PATH");
	return 0;
}

/* Breakpoints go into one process or into all: the kernel has nothing in between. */
static void scope_of_command(struct run *run)
{
	bool alone = !run->request->inherit;

	programs_of_command(&run->resolver.programs, &run->resolver.catalog, run->command_path,
			    run->request->argv);
	run->plan.command_path = run->command_path;
	EACH (program, run->resolver.programs)
		alone = alone && program_stays_alone(program);
	run->planner.scope.confined = run->request->no_inherit || alone;
}

/* The kernel ties a process's probes to its first thread, and leaves its children without. */
static void scope_of_processes(struct run *run)
{
	pids_t *confined = &run->plan.confined_to, below = processes_below(&run->request->pids);
	bool everyone = run->request->inherit;

	EACH (pid, *confined)
		everyone |= process_live_thread(*pid) != *pid;
	confined->count = everyone ? 0 : confined->count;
	if (below.count && !run->request->inherit && !run->request->no_inherit)
		APPEND(run->resolver.notes,
		       formatted("%zu child process%s not measured. Add --inherit to follow them",
				 below.count, below.count == 1 ? " is" : "es are"));
	EACH (pid, below)
		if (run->request->inherit)
			resolver_add_descendant(&run->resolver, *pid);
	free(below.at);
	run->planner.scope.running = true;
	run->planner.scope.confined = confined->count;
}

int scope_find(struct run *run)
{
	const struct request *request = run->request;

	if (CPU_COUNT(&request->cpus) && check_cpus(run->plan.cpus = &request->cpus))
		return -1;
	if (request->cgroup && (run->plan.cgroup = open_cgroup(request->cgroup)) < 0)
		return -1;
	if (scope_add_processes(request, &run->resolver, &run->plan.confined_to) ||
	    (request->argv && find_command(run)))
		return -1;
	/* With -p or -t a command only sets how long the run lasts, as in perf. */
	if (request_names_processes(request))
		scope_of_processes(run);
	else if (request->argv)
		scope_of_command(run);
	return 0;
}

static bool is_probed(const struct run *run, const struct object *object)
{
	EACH (target, run->targets)
		if (target_has_breakpoints(target) && target_touches(target, object))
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
	bool user = request_samples(run->request), confined = run->planner.scope.confined;

	EACH (target, run->targets)
		user |= target_has_breakpoints(target);
	run->plan.inherit = run->plan.command ? !run->request->no_inherit && !(user && confined)
					      : run->request->inherit;
	if (!confined)
		note_bystanders(run);
}

static int refuse_copied_code(const struct run *run)
{
	EACH (program, run->resolver.programs) {
		EACH (object, program->objects) {
			const char *cause =
				program_copies_code(program, run->request->argv, *object);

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
	if (run->planner.chosen == &probe_backend)
		note_hooks(run);
	return 0;
}
