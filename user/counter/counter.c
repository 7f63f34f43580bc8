/* Opens perf events, and explains why one does not open. */
#include "counter/counter.h"

#include <errno.h>
#include <linux/capability.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "counter/pmu.h"
#include "runtime/own_counters.h"
#include "support/system.h"

enum {
	LEAST_TRAP = 200 /* ns, to a hypervisor and back */
};

static int with_errno(long result)
{
	errno = result < 0 ? (int)-result : errno;
	return result < 0 ? -1 : (int)result;
}

int perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	return with_errno(
		machine_open_for(cpu < 0 ? 0 : pmu_of_hybrid_cpu(cpu), *attr, pid, cpu, -1));
}

int perf_open_for(unsigned pmu, const struct perf_event_attr *attr, pid_t pid)
{
	return with_errno(machine_open_for(pmu, *attr, pid, -1, -1));
}

/* A pinned event that gets no counter opens all the same, and then has nothing to read. */
bool counter_is_scheduled(int fd)
{
	uint64_t count;

	return MACHINE(read, fd, (long)&count, sizeof(count)) > 0;
}

bool counter_is_elsewhere(int error, int cpu)
{
	return error == ENOENT && pmu_of_hybrid_cpu(cpu);
}

struct core_kinds counter_kinds(const struct events *events)
{
	EACH (event, *events)
		if (event->kind == EVENT_COUNTER && pmu_is_of_cpu(event->attr.type))
			return pmu_core_kinds();
	return (struct core_kinds){};
}

int counter_open(const struct event *event, int cpu)
{
	struct perf_event_attr attr = event->attr;

	/* A multiplexed counter would stand still for whole calls. */
	attr.pinned = true;
	int fd = perf_open(&attr, -1, cpu);

	if (fd < 0 || counter_is_scheduled(fd))
		return fd;
	MACHINE(close, fd);
	errno = ENOSPC;
	return -1;
}

void counter_switch(int fd, bool on)
{
	MACHINE(ioctl, fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
}

const char *counter_for_samples(const struct events *counted)
{
	struct event cycles = { .attr = { .size = sizeof(cycles.attr),
					  .config = PERF_COUNT_HW_CPU_CYCLES } };
	int cpu = sched_getcpu(), fds[MAX_VALUES + 1], count = 0;

	EACH (event, *counted)
		if (event->kind == EVENT_COUNTER)
			fds[count++] = counter_open(event, cpu);
	bool fits = (fds[count++] = counter_open(&cycles, cpu)) >= 0;

	while (count--)
		MACHINE(close, fds[count]);
	return fits ? "cycles" : "cpu-clock";
}

uint64_t sampler_period(const struct event *event)
{
	if (event_is_clock(event) ||
	    event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) ||
	    event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS) ||
	    event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS))
		return 1000000;
	return pmu_is_of_cpu(event->attr.type) ? 10000 : 1;
}

int sampler_open(const struct event *event, int cpu, uint64_t period, bool is_frequency)
{
	struct perf_event_attr attr = event->attr;

	/* Intel's driver would take it for a request to trace every branch, and others make it 2.
	 */
	if (period == 1 && !is_frequency && pmu_is_of_cpu(attr.type))
		return with_errno(-ERANGE);
	/* Or the pinned counters could leave it none, in silence. */
	attr.pinned = true;
	attr.sample_period = period;
	attr.freq = is_frequency;
	attr.sample_type = PERF_SAMPLE_ADDR;
	attr.disabled = true;
	return perf_open(&attr, -1, cpu);
}

static uint64_t counter_read(int fd)
{
	uint64_t count = 0;

	MACHINE(read, fd, (long)&count, sizeof(count));
	return count;
}

bool counter_works(const char *name)
{
	struct event event;

	if (event_parse(&event, name))
		return false;
	struct perf_event_attr attr = event.attr;

	/* On this thread, which takes no privilege for user code and no counter from others. */
	attr.disabled = true;
	int fd = event.kind == EVENT_COUNTER ? perf_open(&attr, 0, -1) : -1;

	if (fd < 0 && errno == EACCES) {
		attr.exclude_kernel = attr.exclude_hv = true;
		fd = perf_open(&attr, 0, -1);
	}
	free(event.name);
	return event.kind != EVENT_COUNTER || (fd >= 0 && !MACHINE(close, fd));
}

#define NOPS(count) __asm__ volatile(".rept " #count "; nop; .endr")

static __attribute__((noinline)) uint64_t count_nops(int fd, bool more)
{
	uint64_t before = counter_read(fd);

	if (more)
		NOPS(2000);
	return counter_read(fd) - before;
}

bool counter_counts_instructions(const struct event *event)
{
	struct perf_event_attr attr = event->attr;

	if (event->kind != EVENT_COUNTER || attr.exclude_user)
		return false;
	if (attr.type < PERF_TYPE_RAW)
		return event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS) ||
		       event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	/* A number says nothing of what it counts, so try it. */
	attr.exclude_kernel = attr.exclude_hv = true;
	int fd = perf_open(&attr, 0, -1);

	if (fd < 0)
		return false;
	count_nops(fd, true);
	int64_t added = (int64_t)(count_nops(fd, true) - count_nops(fd, false));

	MACHINE(close, fd);
	return labs(added - 2000) < 20;
}

bool counter_may_count_jumps(const struct event *event)
{
	if (event->kind != EVENT_COUNTER || event->attr.type == PERF_TYPE_HARDWARE)
		return event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS) ||
		       event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
	return pmu_is_of_cpu(event->attr.type);
}

bool counters_see_each_step(const struct events *events)
{
	EACH (event, *events)
		if (counter_may_count_jumps(event) || counter_counts_instructions(event))
			return true;
	return false;
}

const char *counter_substitute(void)
{
	struct perf_event_attr attr = {};

	return pmu_find("tsc", &attr) && counter_works("tsc") ? "tsc" : "task-clock";
}

#ifdef __x86_64__
struct moment {
	uint64_t ns, ticks;
};

/* The closest of several tries, as any one may be interrupted. */
static struct moment read_both_clocks(void)
{
	struct moment best = {};

	for (uint64_t try = 0, least = UINT64_MAX; try < 16; try++) {
		uint64_t before = __builtin_ia32_rdtsc(), ns = now_ns(),
			 took = __builtin_ia32_rdtsc() - before;

		if (took < least)
			best = (struct moment){ ns, before + (least = took) / 2 };
	}
	return best;
}
#endif

double counter_substitute_rate(void)
{
#ifdef __x86_64__
	if (!strcmp(counter_substitute(), "tsc")) {
		struct moment start = read_both_clocks(), end;

		do
			end = read_both_clocks();
		while (end.ns - start.ns < MILLISECOND / 4);
		return round(1e4 * (double)(end.ticks - start.ticks) /
			     (double)(end.ns - start.ns)) /
		       1e4;
	}
#endif
	return 1;
}

/* The shortest of several, as any one may be interrupted. With no counters, of a system call. */
static uint64_t time_reading(struct counters *counters)
{
	uint64_t least = UINT64_MAX, values[MAX_VALUES], lag;

	for (int try = 0; try < 16; try++) {
		uint64_t start = now_ns();

		if (counters)
			counters_read(counters, false, values, &lag);
		else
			getppid();
		least = MIN(least, now_ns() - start);
	}
	return least;
}

enum registers counter_registers(void)
{
	const struct arena_event events[] = {
		{}, { PERF_COUNT_HW_CPU_CYCLES, .type = PERF_TYPE_HARDWARE, .exclude_kernel = true }
	};
	struct core_kinds kinds = pmu_core_kinds();
	struct counters counters = { .held = &(uint32_t){ 0 } };
	__u32 errors[MAX_VALUES];

	counters_open(&counters, events, ARRAY_SIZE(events), &kinds, errors);
	enum registers registers =
		!counters.groups[0].count || !counters.groups[0].by_register ? REGISTERS_NONE
		: time_reading(&counters) > time_reading(NULL) + LEAST_TRAP  ? REGISTERS_TRAPPED
									     : REGISTERS_CHEAP;

	counters_close(&counters, true, true);
	return registers;
}

const char *counter_own_problem(int error)
{
	return error == EACCES || error == EPERM
		       ? "it has no permission. Add :u, and keep kernel.perf_event_paranoid under 3"
	       : error == EMFILE
		       ? "some threads would have taken too many of its descriptors. Raise "
			 "its ulimit -n"
	       : error == ENOSPC ? "no hardware counter was free. Ask for fewer events"
				 : strerror(error);
}

enum counting counter_leave_of(pid_t pid)
{
	const uint64_t needed = 1ULL << CAP_PERFMON | 1ULL << CAP_SYS_ADMIN;
	SCOPED char *level = read_line("/proc/sys/kernel/perf_event_paranoid"),
		    *has = pid ? read_field("CapEff", "/proc/%d/status", pid) : NULL,
		    *users = pid ? read_line("/proc/%d/uid_map", pid) : NULL;
	long paranoia = strtol(level ?: "2", NULL, 10);

	/* The capabilities of a container's own root count for nothing. */
	if (paranoia < 2 ||
	    (has && strtoull(has, NULL, 16) & needed && (!users || strstr(users, "4294967295"))))
		return COUNTS_KERNEL;
	return paranoia == 2 ? COUNTS_USER : COUNTS_NOTHING;
}

bool counter_sees_kernel(void)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), PERF_COUNT_SW_DUMMY,
					.disabled = true };
	int fd = perf_open(&attr, 0, -1);

	return fd >= 0 && !MACHINE(close, fd);
}

int counter_explain(const struct event *event, int error)
{
	const struct perf_event_attr *attr = &event->attr;
	bool of_cpu = is_of_cpu(attr->type);

	if (error == EACCES || error == EPERM)
		return fail("no permission to count %s. Try sudo. CAP_PERFMON is enough only with "
			    "kernel.perf_event_paranoid at 2 or less",
			    event->name);
	if (error == ENOSPC)
		return fail("no hardware counter is free for %s. Stop other "
			    "profilers, or free one with sysctl kernel.nmi_watchdog=0",
			    event->name);
	if (error == ERANGE)
		return fail("a CPU cannot interrupt at each of its %s. Give -c 2 or more",
			    event->name);
	if (error == EMFILE)
		return fail("cannot count %s: too many open files. Raise ulimit -n", event->name);
	if (of_cpu && !counter_works("cycles"))
		return fail("cannot count %s: this machine has no PMU, as is usual in a VM. Use %s "
			    "for CPU time, or a software event such as page-faults",
			    event->name, counter_substitute());
	if (error == EINVAL && attr->exclude_hv && !of_cpu)
		return fail("%s cannot tell user from kernel code. Leave out :u and :k",
			    event->name);
	return fail("this machine does not support %s (%s). funcstat list --events shows what it "
		    "does",
		    event->name, error == ENOENT ? "no such event" : strerror(error));
}
