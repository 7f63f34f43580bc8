/* Reads threads' run and wait times from schedstat. */
#include "process/cpu_times.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "support/system.h"
#include "support/text.h"

enum {
	FIELDS_BEFORE_CUTIME = 14, /* from the name on */
	SHORTEST_PERIOD = 50 * MILLISECOND,
	PERIODS_PER_READING = 500 /* which keeps it to 0.2% of a CPU */
};

static void read_thread(struct cpu_watch *watch, pid_t pid, pid_t tid)
{
	SCOPED char *line = read_line("/proc/%d/task/%d/schedstat", pid, tid);
	splay_tree_node known = splay_tree_lookup(watch->threads, tid);
	struct cpu_times now, *before = known ? (struct cpu_times *)known->value : NULL;
	char *rest;

	if (!line)
		return;
	now.ran = strtoull(line, &rest, 10);
	now.waited = strtoull(rest, NULL, 10);
	if (!before)
		splay_tree_insert(watch->threads, tid,
				  (splay_tree_value)(before = xcalloc(1, sizeof(*before))));
	/* Less than before is a new thread with the same id. */
	watch->sampled.ran += now.ran - (now.ran < before->ran ? 0 : before->ran);
	watch->sampled.waited += now.waited - (now.waited < before->waited ? 0 : before->waited);
	*before = now;
}

static void add_children(pids_t *processes, pid_t pid, pid_t tid)
{
	SCOPED char *line = read_line("/proc/%d/task/%d/children", pid, tid);
	char *rest = line;

	for (pid_t child; rest && (child = (pid_t)strtol(rest, &rest, 10));)
		if (!pids_have(processes, child))
			APPEND(*processes, child);
}

static uint64_t cpu_of_reaped_children(pid_t pid)
{
	SCOPED char *line = read_line("/proc/%d/stat", pid);
	char *rest = line ? strrchr(line, ')') : NULL;

	for (int i = 0; rest && i < FIELDS_BEFORE_CUTIME; i++)
		rest = strchr(rest + 1, ' ');
	if (!rest)
		return 0;
	uint64_t ticks = strtoull(rest, &rest, 10);

	return (ticks + strtoull(rest, NULL, 10)) * (SECOND / sysconf(_SC_CLK_TCK));
}

/* Returns its CPU time, with that of the threads that have ended. */
static uint64_t read_process(struct cpu_watch *watch, pid_t pid, pids_t *processes)
{
	pids_t threads = process_threads(pid);
	clockid_t clock;

	EACH (tid, threads) {
		read_thread(watch, pid, *tid);
		if (watch->descendants)
			add_children(processes, pid, *tid);
	}
	free(threads.at);
	return (clock_getcpuclockid(pid, &clock) ? 0 : cpu_time_ns(clock)) +
	       (watch->descendants ? cpu_of_reaped_children(pid) : 0);
}

void cpu_watch_read(struct cpu_watch *watch)
{
	uint64_t start = cpu_time_ns(CLOCK_THREAD_CPUTIME_ID), cpu = 0;
	pids_t processes = {};

	if (!watch->threads)
		return;
	EACH (pid, watch->processes)
		APPEND(processes, *pid);
	for (size_t i = 0; i < processes.count; i++)
		cpu += read_process(watch, processes.at[i], &processes);
	free(processes.at);
	watch->ran += cpu - MIN(cpu, watch->cpu);
	watch->cpu = cpu;
	uint64_t spent = cpu_time_ns(CLOCK_THREAD_CPUTIME_ID) - start;

	watch->due = now_ns() + MAX(SHORTEST_PERIOD, spent * PERIODS_PER_READING);
}

void cpu_watch_start(struct cpu_watch *watch)
{
	if (!watch->processes.count)
		return;
	watch->threads = splay_tree_new(splay_tree_compare_ints, NULL, splay_tree_delete_pointers);
	cpu_watch_read(watch);
	cpu_watch_take(watch);
}

uint64_t cpu_watch_tend(struct cpu_watch *watch)
{
	if (now_ns() >= watch->due)
		cpu_watch_read(watch);
	return watch->threads ? watch->due : UINT64_MAX;
}

struct cpu_times cpu_watch_take(struct cpu_watch *watch)
{
	struct cpu_times times = watch->sampled;

	/* The threads that were never seen are taken to have waited as the others did. */
	if (times.ran && watch->ran > times.ran)
		times.waited =
			(uint64_t)((double)times.waited * (double)watch->ran / (double)times.ran);
	times.ran = MAX(times.ran, watch->ran);
	watch->sampled = (struct cpu_times){};
	watch->ran = 0;
	return times;
}

void cpu_watch_free(struct cpu_watch *watch)
{
	if (watch->threads)
		splay_tree_delete(watch->threads);
	free(watch->processes.at);
}
