#include "cli/choices.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/values.h"
#include "counter/counter.h"
#include "support/system.h"

int choose_events(const struct options *options, struct events *events)
{
	events_add(events, "time");
	EACH (list, options->event_lists)
		if (events_add(events, *list))
			return -1;
	return options->off_cpu ? events_add(events, "off-cpu") : 0;
}

/* The measured processes open the counters, so it is their leave that matters. */
static enum counting least_leave(const struct options *options)
{
	pids_t below = options->inherit ? processes_below(&options->pids) : (pids_t){};
	enum counting least = options->user	      ? counter_leave_of(0)
			      : counter_sees_kernel() ? COUNTS_KERNEL
						      : COUNTS_USER;

	EACH (pid, options->pids)
		APPEND(below, *pid);
	EACH (tid, options->tids)
		APPEND(below, *tid);
	EACH (pid, below)
		least = MIN(least, counter_leave_of(*pid));
	free(below.at);
	return least;
}

void add_register_events(const struct options *options, struct events *events)
{
	enum counting leave = !options->event_lists.count && counter_registers() == REGISTERS_CHEAP
				      ? least_leave(options)
				      : COUNTS_NOTHING;

	if (leave)
		events_add(events, leave == COUNTS_KERNEL ? "cycles,instructions"
							  : "cycles:u,instructions:u");
}

void add_default_events(const struct options *options, struct events *events, struct strings *notes)
{
	/* A program that counts for itself may do so without root, if only its own code. */
	const char *whose =
		!options->targets.count && options->regions.count && !counter_sees_kernel() ? ":u"
											    : "";

	/* With a probe on each branch, other events would mostly count the probes. */
	if (options->event_lists.count || options->command->id == BRANCHES || options->query.key)
		return;
	bool pmu = counter_works("cycles");

	/* It has the time off the CPU, which is all that a stand-in for cycles tells. */
	if (options->command->id == EXPLAIN && !pmu) {
		events_add(events, "page-faults");
		return;
	}
	SCOPED char *list = pmu ? concat("cycles", whose, ",instructions", whose, NULL)
				: concat(counter_substitute(), whose, NULL);

	if (pmu || counter_works(list))
		events_add(events, list);
	if (!pmu && counter_works(list)) {
		events->at[events->count - 1].per_ns = counter_substitute_rate();
		APPEND(*notes,
		       formatted("this machine has no PMU, so %s stands in for cycles", list));
	}
	/* They tell more work from slower work. */
	if (options->command->id == EXPLAIN)
		events_add(events, counter_works("cache-misses") ? "cache-misses,page-faults"
								 : "page-faults");
	/* Last, as the first event leads the report and is the one of --folded. */
	if (options->callees && !options->off_cpu && !options->regions.count)
		events_add(events, "off-cpu");
}

static int choose_minimum(const char *text, const struct events *events, uint64_t *minimums)
{
	const char *equals = strrchr(text, '='), *value = equals ? equals + 1 : text;
	SCOPED char *name = equals ? xstrndup(text, equals - text) : xstrdup("time");

	for (size_t v = 0; v < events->count; v++) {
		if (strcmp(events->at[v].name, name) != 0)
			continue;
		if (strcmp(events->at[v].unit, "ns") != 0)
			return parse_number(value, &minimums[v])
				       ? 0
				       : fail("--min %s takes a whole number, not '%s'", name,
					      value);
		return parse_duration(value, equals ? 1 : 0, &minimums[v])
			       ? 0
			       : fail("--min takes a time with its unit, such as 1ms, not '%s'",
				      value);
	}
	return fail("--min names %s, which is not measured. Add -e %s", name, name);
}

int choose_minimums(const struct options *options, const struct events *events, uint64_t *minimums)
{
	EACH (text, options->minimums)
		if (choose_minimum(*text, events, minimums))
			return -1;
	return 0;
}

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

int choose_processes(const struct options *options, struct resolver *resolver, pids_t *processes)
{
	char self[16] = "";

	if ((options->pids.count || options->tids.count) &&
	    (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	     strtol(self, NULL, 10) != getpid()))
		return fail("/proc is not that of funcstat's pid namespace. Mount one that is, as "
			    "unshare --mount-proc does");
	EACH (pid, options->pids)
		if (add_process(resolver, processes, *pid, false))
			return -1;
	EACH (tid, options->tids)
		if (add_process(resolver, processes, *tid, true))
			return -1;
	return 0;
}

void add_descendant(struct resolver *resolver, pid_t pid)
{
	SCOPED char *link = formatted("/proc/%d/exe", pid);
	struct stat file;

	if (stat(link, &file))
		return;
	EACH (known, resolver->programs)
		if (known->objects.count && known->objects.at[0]->inode == file.st_ino &&
		    known->objects.at[0]->device == file.st_dev)
			return;
	program_of_process(APPEND(resolver->programs, {}), &resolver->catalog, pid);
}

char *cgroup_folder(const char *name)
{
	SCOPED char *mount = cgroup_mount();

	return starts_with(name, mount ?: "") ? xstrdup(name) : concat(mount, "/", name, NULL);
}

int open_cgroup(const char *name)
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

int check_cpus(const cpu_set_t *cpus)
{
	cpu_set_t online;

	online_cpus(&online);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus) && !CPU_ISSET(cpu, &online))
			return fail("CPU %d is not online. See lscpu", cpu);
	return 0;
}
