/*
 * A thread's own counters, for libfuncstat and the hook runtime: one group for each kind of core,
 * read from the CPU's registers where the kernel allows it.
 */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "arena.h"
#include "runtime/machine.h"

enum {
	ONE_PAGE = 1,	    /* the kernel rounds it up */
	HIGH_FD = 100,	    /* programs expect the low ones to be free */
	SHARE_OF_FILES = 8, /* counters hold at most 1 in this many of the descriptors allowed */
};

struct counter_group {
	uint32_t count;
	bool by_register;
	struct {
		int fd, value; /* the first is -1 once it is closed */
		uint64_t id;
		volatile struct perf_event_mmap_page *page;
	} at[MAX_VALUES];
};

struct counters {
	uint32_t count;	  /* in all groups */
	uint32_t current; /* the kind of core of the last reading */
	/* The program does not know of them, so it may close their descriptors or need their
	 * numbers. */
	bool intruding;
	uint32_t left_out; /* a bit for each event that is not to be opened now */
	uint32_t *held;	   /* the descriptors of all threads' counters */
	struct core_kinds kinds;
	struct counter_group groups[CORE_KINDS];
};

static inline struct perf_event_attr own_counter_attr(const struct arena_event *event, bool leads)
{
	return (struct perf_event_attr){
		.size = PERF_ATTR_SIZE_VER1,
		.type = event->type,
		.config = event->config,
		.config1 = event->config1 | (is_of_cpu(event->type) ? ASK_FOR_REGISTER : 0),
		.config2 = event->config2,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_user = event->exclude_user,
		.exclude_kernel = event->exclude_kernel,
		.exclude_hv = event->exclude_user || event->exclude_kernel,
		.pinned = leads,
		.disabled = leads,
	};
}

/* Fails while the counter is not on the CPU. `lag` is the time for which it has not been. */
static inline bool read_page(volatile struct perf_event_mmap_page *page, uint64_t *value,
			     uint64_t *lag)
{
	uint32_t turn;

	do {
		turn = page->lock;
		uint32_t index = page->index, unused = 64 - page->pmc_width;

		if (!index)
			return false;
		*value =
			page->offset + ((int64_t)(machine_register(index - 1) << unused) >> unused);
		*lag = page->time_enabled - page->time_running;
	} while (page->lock != turn);
	return true;
}

struct group_reading {
	uint64_t count, enabled, running, values[MAX_VALUES];
};

static inline bool is_still_open(const struct counter_group *group, uint32_t i)
{
	uint64_t id = 0;

	return group->at[i].fd >= 0 &&
	       !MACHINE(ioctl, group->at[i].fd, PERF_EVENT_IOC_ID, (long)&id) &&
	       id == group->at[i].id;
}

static inline rlim_t file_limit(void)
{
	struct rlimit files = { RLIM_INFINITY };

	MACHINE(prlimit64, 0, RLIMIT_NOFILE, 0, (long)&files);
	return files.rlim_cur;
}

/* For a whole group at once, or threads that start together would each get only a part of one. */
static inline bool reserve_descriptors(struct counters *counters, uint32_t count)
{
	rlim_t share = count ? file_limit() / SHARE_OF_FILES : RLIM_INFINITY;
	uint32_t held;

	do
		held = LOAD(*counters->held);
	while (held + count <= share && !SWAP_IF(*counters->held, held, held + count));
	return held + count <= share;
}

/* Returns the descriptor to keep in its place, or a negative errno. */
static inline long keep_descriptor(struct counters *counters, long fd)
{
	rlim_t limit = file_limit();

	/* A new one is the lowest that is free, so it tells how near the program is to its limit.
	 */
	if ((rlim_t)fd >= limit - 2 * (limit / SHARE_OF_FILES)) {
		MACHINE(close, fd);
		return -EMFILE;
	}
	long high = counters->intruding ? MACHINE(fcntl, fd, F_DUPFD_CLOEXEC, HIGH_FD) : -1;

	if (high >= 0)
		MACHINE(close, fd);
	return high >= 0 ? high : fd;
}

/* Returns 0 or an errno. */
static inline int group_add(struct counters *counters, uint32_t kind,
			    const struct arena_event *event, uint32_t v)
{
	struct counter_group *group = &counters->groups[kind];
	long fd = machine_open_for(counters->kinds.at[kind].pmu,
				   own_counter_attr(event, !group->count), 0, -1,
				   group->count ? group->at[0].fd : -1);
	long kept = fd < 0 ? fd : keep_descriptor(counters, fd);

	if (kept < 0)
		return (int)-kept;
	group->at[group->count] = (typeof(*group->at)){ (int)kept, (int)v };
	MACHINE(ioctl, kept, PERF_EVENT_IOC_ID, (long)&group->at[group->count++].id);
	group->by_register &= event->type != PERF_TYPE_SOFTWARE;
	counters->count++;
	return 0;
}

/* A pinned group that gets no counters opens all the same, and then has nothing to read. */
static inline bool group_start(const struct counters *counters, struct counter_group *group,
			       __u32 *unmapped)
{
	struct group_reading reading;

	/* arm64 writes a page's offset wrongly if it is first mapped after a read(). */
	for (uint32_t i = 0; group->by_register && i < group->count; i++) {
		long mapped = MACHINE(mmap, 0, ONE_PAGE, PROT_READ, MAP_SHARED, group->at[i].fd);

		group->at[i].page = mapped < 0 ? NULL : (void *)mapped;
		group->by_register = mapped >= 0;
		if (mapped == -EPERM)
			*unmapped = EPERM;
	}
	MACHINE(ioctl, group->at[0].fd, PERF_EVENT_IOC_ENABLE);
	bool is_scheduled = MACHINE(read, group->at[0].fd, (long)&reading, sizeof(reading)) != 0;

	/* That of another kind of core has no index until the thread gets there. */
	for (uint32_t i = 0; group->by_register && i < group->count; i++)
		group->by_register = group->at[i].page->cap_user_rdpmc &&
				     (group->at[i].page->index || counters->kinds.count);
	for (uint32_t i = 0; counters->intruding && group->by_register && i < group->count; i++) {
		MACHINE(close, group->at[i].fd);
		FETCH_ADD(*counters->held, -1);
		group->at[i].fd = -1;
	}
	return is_scheduled;
}

/* A group is of one PMU, which its leader decides. */
static inline bool is_of_other_kind(const struct core_kinds *kinds, uint32_t kind,
				    const struct arena_event *event)
{
	for (uint32_t other = 0; other < kinds->count; other++)
		if (other != kind && kinds->at[other].pmu == event->type)
			return true;
	return false;
}

/* Puts the errno of each event that does not open in `failures`. */
static inline void group_open(struct counters *counters, uint32_t kind,
			      const struct arena_event *events, uint32_t values, int *failures)
{
	struct counter_group *group = &counters->groups[kind];
	uint32_t wanted = 0, count = 0;

	group->count = 0;
	group->by_register = true;
	for (uint32_t v = 1;
	     (!kind || kind < counters->kinds.count) && v < values && v < MAX_VALUES; v++) {
		if (events[v].off || counters->left_out >> v & 1 ||
		    is_of_other_kind(&counters->kinds, kind, &events[v]))
			continue;
		wanted |= 1 << v;
		count++;
	}
	bool reserved = reserve_descriptors(counters, count);

	for (uint32_t v = 1; v < MAX_VALUES; v++)
		if (wanted >> v & 1)
			failures[v] =
				reserved ? group_add(counters, kind, &events[v], v) ?: failures[v]
					 : EMFILE;
	if (reserved)
		FETCH_ADD(*counters->held, group->count - count);
}

/* An event that no kind of core counts gets its errno in `errors`. The first of those says that a
 * page could not be locked. */
static inline void counters_open(struct counters *counters, const struct arena_event *events,
				 uint32_t values, const struct core_kinds *kinds, __u32 *errors)
{
	int failures[MAX_VALUES] = {};
	uint32_t opened = 0;

	counters->kinds = *kinds;
	counters->kinds.count %= CORE_KINDS + 1;
	counters->count = counters->current = 0;
	for (uint32_t kind = 0; kind < CORE_KINDS; kind++) {
		struct counter_group *group = &counters->groups[kind];

		group_open(counters, kind, events, values, failures);
		bool is_scheduled = !group->count || group_start(counters, group, &errors[0]);

		for (uint32_t i = 0; i < group->count; i++) {
			opened |= is_scheduled << group->at[i].value;
			failures[group->at[i].value] =
				is_scheduled ? failures[group->at[i].value] : ENOSPC;
		}
	}
	for (uint32_t v = 1; v < MAX_VALUES; v++)
		if (failures[v] && !(opened >> v & 1))
			errors[v] = failures[v];
}

static inline bool read_registers(const struct counter_group *group, struct group_reading *reading,
				  uint64_t *lag)
{
	uint32_t done = 0;

	while (group->by_register && done < group->count &&
	       read_page(group->at[done].page, &reading->values[done], lag))
		done++;
	return done && done == group->count;
}

/* The way for a thread that has no registers to read, or has moved to another kind of core. */
static __attribute__((noinline, unused)) bool read_otherwise(struct counters *counters,
							     bool may_call,
							     struct group_reading *reading,
							     uint64_t *lag)
{
	const struct core_kinds *kinds = &counters->kinds;
	uint32_t cpu = 0;

	for (uint32_t kind = 0; kind < kinds->count; kind++)
		if (read_registers(&counters->groups[counters->current = kind], reading, lag))
			return true;
	if (!may_call || (kinds->count && MACHINE(getcpu, (long)&cpu)))
		return false;
	for (uint32_t kind = 0; kind < kinds->count; kind++)
		if (kinds->at[kind].cpus[cpu / 64 % CORE_WORDS] >> cpu % 64 & 1)
			counters->current = kind;
	const struct counter_group *group = &counters->groups[counters->current];

	if (!group->count || (counters->intruding && !is_still_open(group, 0)) ||
	    MACHINE(read, group->at[0].fd, (long)reading, sizeof(*reading)) <= 0)
		return false;
	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult)
	*lag = reading->enabled - reading->running;
	return true;
}

/*
 * Returns a bit for each value that it has read. Two readings go together only if `lag` is the
 * same.
 */
static inline uint32_t counters_read(struct counters *counters, bool may_call, uint64_t *values,
				     uint64_t *lag)
{
	struct group_reading reading;
	uint32_t valid = 0;

	if (!read_registers(&counters->groups[counters->current], &reading, lag) &&
	    !read_otherwise(counters, may_call, &reading, lag))
		return 0;
	const struct counter_group *group = &counters->groups[counters->current];

	*lag = *lag * CORE_KINDS + counters->current;
	for (uint32_t i = 0; i < group->count; i++) {
		// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign)
		values[group->at[i].value] = reading.values[i];
		valid |= 1 << group->at[i].value;
	}
	return valid;
}

/* A child has its parent's descriptors, but not its pages. */
static inline void counters_close(struct counters *counters, bool mapped, bool may_call)
{
	for (struct counter_group *group = counters->groups;
	     counters->count && group < counters->groups + CORE_KINDS; group++) {
		for (uint32_t i = 0; i < group->count; i++) {
			if (mapped && group->at[i].page)
				MACHINE(munmap, (long)group->at[i].page, ONE_PAGE);
			if (may_call && is_still_open(group, i))
				MACHINE(close, group->at[i].fd);
			if (group->at[i].fd >= 0)
				FETCH_ADD(*counters->held, -1);
		}
	}
	counters->count = 0;
}
