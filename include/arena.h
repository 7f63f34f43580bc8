/* The memory that libfuncstat shares with funcstat. A new layout takes a new magic and variable. */
#pragma once

#include <linux/futex.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#include "accounting.h"

#define ARENA_MAGIC 0x32746174736e7566ULL
#define NAMELESS_NOTE "calls of regions have no row: too many names, or a signal came in mid-mark"
/* "PID:FD:FD" of an arena that funcstat made for its command, and of its struct arena_orders. */
#define ARENA_VARIABLE "FUNCSTAT_REGIONS"

enum {
	ARENA_LOSSES = REASON_NO_ROOM + 1, /* and in a record, in place of MEASURED */
	ARENA_ROWS = 4096,
	ARENA_CHUNKS = 1 << 15,
	ARENA_RECORDS = 1 << 15,
	ARENA_SHARDS = 8,
	ARENA_NAME = 208,
	ARENA_PATTERNS = 4096,
	ARENA_THREADS = 64,
	ARENA_ALONE = FUTEX_TID_MASK, /* as the owner: the program measures itself */
};

/* Begins a pattern of regions that count only inside others. */
#define INSIDE_MARK "\x01"

enum arena_split {
	ARENA_WHOLE,
	ARENA_BY_THREAD,
	ARENA_BY_PROCESS
};

/* As the type of an event that is off: it and the next are the time on a CPU, and waiting for one.
 */
#define ARENA_STATES 0x73746174U

struct arena_event {
	__u64 config, config1, config2;
	__u32 type;
	bool exclude_user, exclude_kernel;
	bool off; /* is not to be opened */
};

enum {
	CORE_KINDS = 3,
	CORE_WORDS = 4
};

/* The PMUs of a machine that has several kinds of core. Otherwise it has none. */
struct core_kinds {
	__u32 count;
	struct {
		__u32 pmu;
		__u64 cpus[CORE_WORDS];
	} at[CORE_KINDS];
};

/* What to measure. It is written only while the generation is even. */
struct arena_plan {
	struct arena_event events[MAX_VALUES]; /* the first stands for time */
	__u64 skip, limit, minimum[MAX_VALUES];
	__u32 values, split;
	__u32 only_pid, only_tids[ARENA_THREADS];
	bool raw, trace, tree, waits;
	struct core_kinds kinds;
	char patterns[ARENA_PATTERNS]; /* globs, each ended by a 0, and then another */
};

struct arena_row {
	char name[ARENA_NAME], comm[16];
	__u32 ready, pid, tid, key; /* the pid is 0 unless the row is one thread's or process's */
	__u64 entered;
	__u64 losses[2][ARENA_LOSSES];
	__u64 below[2]; /* passes that did not reach the minimum */
	__u32 parent;	/* in a tree, the index of the row around it plus 1, or 0 */
} __attribute__((aligned(64)));

struct arena_progress {
	__u64 users; /* processes that took a command's arena */
	struct call_counts calls;
	__u64 rows, chunks;	/* handed out */
	__u64 head, tail, lost; /* records */
	__u64 nameless;		/* calls that have no row */
	__u64 noise[MAX_VALUES];
	__u32 errors[MAX_VALUES]; /* from opening each event */
	__u64 waited;		  /* for the reader of the records, in ns */
	struct {
		__u64 writers[2]; /* at work in each bank */
	} __attribute__((aligned(64))) shards[ARENA_SHARDS];
};

#define ORDERS_MAGIC 0x73726564726f6e66ULL

/*
 * All processes of a command can write to its arena, whatever their user. So they take their plan
 * from this copy, which is sealed against writing.
 */
struct arena_orders {
	__u64 magic;
	struct arena_plan plan;
};

struct arena {
	union {
		struct {
			__u64 magic;
			__u32 owner;	  /* a robust futex, so the kernel switches regions off if
					     funcstat dies */
			__u32 generation; /* odd while measuring */
			__u32 bank;	  /* the one that threads write to */
			struct arena_plan plan;
			struct arena_progress progress;
		};
		/* The rest is given back between runs, so it begins a page of the largest size. */
		char first_pages[1 << 16];
	};
	struct arena_row rows[ARENA_ROWS];
	struct totals totals[MAX_VALUES][ARENA_ROWS][2];
	struct chunk chunks[ARENA_CHUNKS];
	struct call_record records[ARENA_RECORDS];
};

_Static_assert(__builtin_offsetof(struct arena, rows) == 1 << 16,
	       "the head has outgrown its pages");

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define FETCH_ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_SEQ_CST)
#define SWAP_IF(place, expected, wanted) __sync_bool_compare_and_swap(&(place), expected, wanted)

static inline int raise_word(__u64 *place, __u64 value)
{
	for (__u64 seen; (seen = LOAD(*place)) < value && !SWAP_IF(*place, seen, value);)
		;
	return 0;
}

/* From that of an empty region, and what the marks inside these calls were taken to cost. */
static inline __u64 region_noise(__u64 of_empty, __u64 guessed, __u64 calls)
{
	return of_empty && calls ? of_empty + noise_bound(floor_error(guessed / calls, 0))
				 : of_empty;
}

static inline bool arena_claim(struct arena *arena, __u32 owner)
{
	__u32 seen = LOAD(arena->owner);

	return !(seen & FUTEX_TID_MASK) && SWAP_IF(arena->owner, seen, owner);
}

static inline void arena_switch(struct arena *arena, bool on)
{
	STORE(arena->generation, (LOAD(arena->generation) | 1) + 1 + on);
}

/* Forgets all results, and gives their memory back. */
static inline void arena_clear(struct arena *arena)
{
	arena_switch(arena, false);
	arena->progress = (struct arena_progress){};
	arena->bank = 0;
	madvise(arena->rows, sizeof(*arena) - offsetof(struct arena, rows), MADV_REMOVE);
}
