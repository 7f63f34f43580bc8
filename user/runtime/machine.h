/*
 * The seam between funcstat and a machine's counters, for the tool and for both runtimes. Unit
 * tests put models of real machines behind it, and their sysfs in `pmu_folder`.
 */
#pragma once

#include <asm/errno.h>
#include <linux/perf_event.h>
#include <stdint.h>

#include "runtime/system_calls.h"

#ifdef __x86_64__
enum {
	ASK_FOR_REGISTER = 0
};

static inline uint64_t read_cpu_register(uint32_t number)
{
	uint32_t low, high;

	/* rdpmc does not wait for the instructions before it, nor hold back those after. */
	__asm__ volatile("lfence; rdpmc; lfence" : "=a"(low), "=d"(high) : "c"(number) : "memory");
	return (uint64_t)high << 32 | low;
}
#else
enum {
	ASK_FOR_REGISTER = 2
};

/* Each counter has an instruction of its own, and the last is that of cycles. hint 36 is bti j. */
static inline uint64_t read_cpu_register(uint32_t number)
{
	uint64_t value;

	__asm__ volatile("adr %0, 1f; add %0, %0, %1, lsl 3; add %0, %0, %1, lsl 2; isb; br %0; 1:"
			 ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,"
			 "25,26,27,28,29,30; hint 36; mrs %0, pmevcntr\\n\\()_el0; b 2f; .endr;"
			 "hint 36; mrs %0, pmccntr_el0; 2: isb"
			 : "=&r"(value)
			 : "r"((uint64_t)number % 32)
			 : "memory");
	return value;
}
#endif

#ifdef MACHINE_MODEL
long machine_call(long number, const long arguments[6]);
uint64_t machine_register(uint32_t number);
#else
#define machine_call system_call
#define machine_register read_cpu_register
#endif

/* A system call that has to do with counters. Returns a negative errno on failure. */
#define MACHINE(name, ...) machine_call(SYS_##name, (const long[6]){ __VA_ARGS__ })

static inline bool is_generic(uint32_t type)
{
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

static inline bool is_of_cpu(uint32_t type)
{
	return is_generic(type) || type == PERF_TYPE_RAW;
}

/* Apple's PMU cannot count guests, and takes only events that say so. Others refuse that bit. */
static inline long machine_open(struct perf_event_attr attr, int pid, int cpu, int leader)
{
	long fd = MACHINE(perf_event_open, (long)&attr, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC);

	attr.exclude_guest = true;
	return fd == -EOPNOTSUPP ? MACHINE(perf_event_open, (long)&attr, pid, cpu, leader,
					   PERF_FLAG_FD_CLOEXEC)
				 : fd;
}

/*
 * For the PMU of one kind of core, or with 0 for any. Before Linux 6.6, Arm's cannot be named in a
 * generic event. A CPU then picks its own, and a thread needs the architecture's number for the
 * event.
 */
static inline long machine_open_for(uint32_t pmu, struct perf_event_attr attr, int pid, int cpu,
				    int leader)
{
	/* In the order of perf_hw_id. */
	static const uint8_t arm_events[] = { 0x11, 0x08, 0x04, 0x03, 0x21, 0x10 };
	struct perf_event_attr named = attr;

	/* Any of Arm's would take it, and then a thread's group could be another one's. */
	if (pmu && cpu < 0 && attr.type == PERF_TYPE_RAW)
		attr.type = pmu;
	if (!pmu || !is_generic(attr.type))
		return machine_open(attr, pid, cpu, leader);
	named.config |= (uint64_t)pmu << PERF_PMU_TYPE_SHIFT;
	long fd = machine_open(named, pid, cpu, leader);

	if (fd != -ENOENT || (cpu < 0 && (attr.type != PERF_TYPE_HARDWARE ||
					  attr.config > PERF_COUNT_HW_BRANCH_MISSES)))
		return fd;
	if (cpu < 0) {
		attr.type = pmu;
		attr.config = arm_events[attr.config];
	}
	return machine_open(attr, pid, cpu, leader);
}
