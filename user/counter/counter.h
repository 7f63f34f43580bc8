/* Opens events on CPUs. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "arena.h"
#include "counter/event.h"

int perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu);
/* For a thread, on the PMU of one kind of core. */
int perf_open_for(unsigned pmu, const struct perf_event_attr *attr, pid_t pid);

/* These return a descriptor, or -1 with errno set. ENOSPC says that the PMU is full. */
int counter_open(const struct event *event, int cpu);
int sampler_open(const struct event *event, int cpu, uint64_t period, bool is_frequency);

void counter_switch(int fd, bool on);
/* Of a pinned one that is enabled. */
bool counter_is_scheduled(int fd);
/* Whether that error only says that the event is of another kind of core. */
bool counter_is_elsewhere(int error, int cpu);
/* The kinds of core, if they make a difference to these events. */
struct core_kinds counter_kinds(const struct events *events);
/* What top samples: cycles, if those have a counter beside the counted events. */
const char *counter_for_samples(const struct events *counted);
/* One in how many occurrences `events` prints by default. */
uint64_t sampler_period(const struct event *event);

bool counter_works(const char *name);

/* Whether each instruction of user code adds one, whatever the event is called. */
bool counter_counts_instructions(const struct event *event);

bool counter_may_count_jumps(const struct event *event);
/* Whether any of them would count the few instructions of a trampoline. */
bool counters_see_each_step(const struct events *events);

/* Reports why an event did not open, and what to use in its place. */
int counter_explain(const struct event *event, int error);

/* What stands for cycles where there is no PMU. */
const char *counter_substitute(void);
/* What that counts in a nanosecond on the CPU. */
double counter_substitute_rate(void);

/* Whether a thread can read its own cycles with no system call. */
enum registers {
	REGISTERS_NONE,
	REGISTERS_TRAPPED, /* by a hypervisor, which costs more than one */
	REGISTERS_CHEAP
};

enum registers counter_registers(void);

/* Why a program could not open its own counter, and what to do. */
const char *counter_own_problem(int error);
#define UNMAPPED_NOTE                                                                              \
	"some threads read their counters by system calls, which is slow, as they may lock no "    \
	"more memory. Raise ulimit -l, or sysctl kernel.perf_event_mlock_kb"

enum counting {
	COUNTS_NOTHING,
	COUNTS_USER,
	COUNTS_KERNEL
};

/* What a process may count for itself, or with 0 one of a user without privileges. */
enum counting counter_leave_of(pid_t pid);
/* Whether this user may count what the kernel does for a thread. */
bool counter_sees_kernel(void);

static inline struct arena_event arena_event_of(const struct perf_event_attr *attr)
{
	return (struct arena_event){ attr->config, attr->config1,      attr->config2,
				     attr->type,   attr->exclude_user, attr->exclude_kernel };
}
