#include "counter/counter.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counter/pmu.h"
#include "runtime/registers.h"
#include "support/system.h"

int perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct perf_event_attr attr_on(const struct event *event, int cpu)
{
	struct perf_event_attr attr = event->attr;

	if (attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE)
		attr.config |= (uint64_t)pmu_of_hybrid_cpu(cpu) << PERF_PMU_TYPE_SHIFT;
	return attr;
}

int counter_open(const struct event *event, int cpu)
{
	struct perf_event_attr attr = attr_on(event, cpu);
	uint64_t count;

	/* A multiplexed counter would stand still for whole calls. */
	attr.pinned = true;
	int fd = perf_open(&attr, -1, cpu);

	if (fd < 0 || read(fd, &count, sizeof(count)) == sizeof(count))
		return fd;
	close(fd);
	errno = ENOSPC;
	return -1;
}

int sampler_open(const struct event *event, int cpu, uint64_t period, bool is_frequency)
{
	struct perf_event_attr attr = attr_on(event, cpu);

	attr.sample_period = period;
	attr.freq = is_frequency;
	attr.sample_type = PERF_SAMPLE_ADDR;
	attr.disabled = true;
	return perf_open(&attr, -1, cpu);
}

static uint64_t counter_read(int fd)
{
	uint64_t count;

	return read(fd, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

bool counter_works(const char *name)
{
	struct event event;

	if (event_parse(&event, name))
		return false;
	struct perf_event_attr attr = attr_on(&event, sched_getcpu());

	/* On this thread, which takes no privilege for user code and no counter from others. */
	attr.disabled = true;
	int fd = event.kind == EVENT_COUNTER ? perf_open(&attr, 0, -1) : -1;

	if (fd < 0 && errno == EACCES) {
		attr.exclude_kernel = attr.exclude_hv = true;
		fd = perf_open(&attr, 0, -1);
	}
	free(event.name);
	return event.kind != EVENT_COUNTER || (fd >= 0 && !close(fd));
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

	close(fd);
	return labs(added - 2000) < 20;
}

const char *counter_substitute(void)
{
	struct perf_event_attr attr = {};

	return pmu_find("tsc", &attr) && counter_works("tsc") ? "tsc" : "task-clock";
}

double counter_substitute_rate(void)
{
#ifdef __x86_64__
	if (!strcmp(counter_substitute(), "tsc")) {
		uint64_t start = now_ns(), ticks = __builtin_ia32_rdtsc(), end;

		while ((end = now_ns()) - start < MILLISECOND / 10)
			;
		return round(100.0 * (double)(__builtin_ia32_rdtsc() - ticks) /
			     (double)(end - start)) /
		       100;
	}
#endif
	return 1;
}

bool counter_has_registers(void)
{
	struct perf_event_attr attr = own_counter_attr(
		&(struct arena_event){ PERF_COUNT_HW_CPU_CYCLES, .type = PERF_TYPE_HARDWARE,
				       .exclude_kernel = true },
		false);
	int fd = perf_open(&attr, 0, -1);
	struct perf_event_mmap_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	bool readable = page != MAP_FAILED && page->cap_user_rdpmc && page->index;

	if (page != MAP_FAILED)
		munmap(page, getpagesize());
	close(fd);
	return readable;
}

bool counter_sees_kernel(void)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), PERF_COUNT_SW_DUMMY,
					.disabled = true };
	int fd = perf_open(&attr, 0, -1);

	return fd >= 0 && !close(fd);
}

int counter_explain(const struct event *event, int error)
{
	const struct perf_event_attr *attr = &event->attr;
	bool of_cpu = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
		      attr->type == PERF_TYPE_RAW;

	if (error == EACCES || error == EPERM)
		return fail("no permission to count %s. Try sudo. CAP_PERFMON is enough only with "
			    "kernel.perf_event_paranoid at 2 or less",
			    event->name);
	if (error == ENOSPC)
		return fail("no hardware counter is free for %s. Ask for fewer events, stop other "
			    "profilers, or free one with sysctl kernel.nmi_watchdog=0",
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
