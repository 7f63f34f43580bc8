/*
 * What the hook runtime gives funcstat. Each process has results of its own, which no other maps.
 * All of them share the run's counters, in which nothing is an address or a bound.
 */
#pragma once

#include "hooks.h"

#define RESULTS_MAGIC 0x73746c7365726e66ULL
#define RESULTS_FILE "funcstat-results"
#define RUN_COUNTERS_MAGIC 0x796c6c61746e7566ULL

enum {
	HOOK_RECORDS = 1 << 17,
	HOOK_GIVEN_RECORDS = 1 << 15, /* where each has its values */
	HOOK_BLOCK = 128,	      /* records, which get their memory together */
	HOOK_EXECS = 256,
	HOOK_REGIONS = 1024,
	HOOK_PATH = 2 * HOOK_UNIT,
	RESULTS_SIZE = 1 << 30, /* of the file, which is sparse */
};

/*
 * Results are mapped a stretch at a time, as they grow. Each is as long as all before it together,
 * and no item is in two.
 */
enum {
	FIRST_STRETCH_BITS = 10,
	STRETCHES = 32 - FIRST_STRETCH_BITS + 1
};

static inline __u32 stretch_of(hook_ref ref)
{
	return (31 ^ __builtin_clz(ref | ((1 << FIRST_STRETCH_BITS) - 1))) - FIRST_STRETCH_BITS + 1;
}

/* In units. */
static inline __u64 stretch_start(__u32 stretch)
{
	return stretch ? 1ULL << (FIRST_STRETCH_BITS - 1 + stretch) : 0;
}

static inline size_t stretch_size(__u32 stretch)
{
	return (stretch_start(stretch + 1) - stretch_start(stretch)) * HOOK_UNIT;
}

/* What a thread's trampolines go by under a budget, or with a recorder. */
struct hook_tally {
	/*
	 * A hook with a stack pointer from here up calls the runtime, as a timed call may end
	 * there. funcstat clears both to have the thread look at its gaps.
	 */
	__u64 limit;
	__s64 negated_limit;
	union {
		__u64 calls;   /* about how many have been counted, of all targets */
		__u64 written; /* by a recorder: the bytes of all its events */
	};
	__u64 pointer; /* of the thread */
	__u32 tid;
	union {
		hook_ref previous;
		__u32 recording;
	};
	/*
	 * For each target. The low 16 bits are how many more calls may go untimed, and the others
	 * how many have been allowed in all. One load so gives an exact count.
	 */
	__u64 words[];
};

static inline __u32 tally_word_at(__u32 target)
{
	return offsetof(struct hook_tally, words) + target * sizeof(__u64);
}

static inline int tally_left(__u64 word)
{
	return (__s16)word < 0 ? 0 : (__s16)word;
}

static inline __u64 tally_count(__u64 word)
{
	return (word >> 16) - tally_left(word);
}

/*
 * For trace --tree, a tally has a ring of events in place of its words. The trampoline that fills a
 * block clears the limit, so that the next hook has the runtime make room.
 */
struct hook_event {
	__u64 ticks;
	__u32 what;
	__u32 stack; /* the low half of the trampoline's stack pointer */
};

enum {
	HOOK_EVENTS_AT = 64,
	HOOK_EVENTS = 1 << 16,
	BLOCK_EVENTS = 1 << 10,
};

/* The site's index is in between. The first and the last are far apart, so one sum counts both. */
#define EVENT_CALLS 1U /* it begins a new call */
#define EVENT_JUMPS 2U /* an indirect jump, which leads to a function that has hooks */
#define EVENT_STAYS 4U /* one that stays inside its function */
#define EVENT_SITE_SHIFT 3
#define EVENT_GATED (1U << 31)

static inline __u32 event_of_site(__u32 index, __u32 flags)
{
	return index << EVENT_SITE_SHIFT | ((flags & (SITE_ENTER | SITE_PART)) == SITE_ENTER);
}

/* What the timed calls of a row stand for, beside themselves. */
struct hook_untimed {
	struct totals totals;
	__u64 variance[2]; /* of its sum. The low word comes first */
	__u64 typical;	   /* of the recent values, in sixteenths */
};

/* Only its thread writes to a row, and its counts only ever grow. */
struct hook_row {
	__u64 caller, values; /* the second is a hash of those of the expressions */
	hook_ref self, parent;
	hook_ref given, shares;
	__u32 target, identity;
	__u64 entered, below, cut_short;
	hook_ref tally, untimed; /* under a budget. The second has an item for each value */
	__u64 not_timed;	 /* beside those of the tally */
	__u64 counted_inside;	 /* untimed calls inside its own */
	hook_ref next_in_bucket, previous, owner;
	__u32 pid, tid;	   /* 0 if it has no labels */
	__u32 caller_file; /* its path, or in a running process the number that funcstat gave it */
	__s64 unmeasured[ARENA_LOSSES];
	__u64 caller_at; /* as that file is linked */
	char comm[COMM_SIZE], process_comm[COMM_SIZE];
	/* Of time, `floor` and `probes` are in ticks. */
	struct totals totals[];
};

/* The thread that some rows belong to. It passes to another thread once its own has ended. */
struct hook_owner {
	__u32 pid, tid;		 /* 0 while they cannot be told */
	__u64 cost;		 /* of a call, in ticks */
	__u64 error[MAX_VALUES]; /* how far the floor can be off */
	__u64 left_out[LEFT_OUT];
	/* Of a call that is only counted, in sixteenths: by a trampoline, and by the runtime. */
	__u64 tally_cost[MAX_VALUES], gated_cost[MAX_VALUES];
};

struct hook_results {
	__u64 magic;
	__u64 sent, read; /* records */
	hook_ref last_row, last_tally;
	hook_ref regions[HOOK_REGIONS]; /* their names */
	struct hook_block {
		hook_ref records, givens;
	} blocks[HOOK_RECORDS / HOOK_BLOCK];
};

/* What the process that calls exec knows to keep the runtime out of the new program. */
enum exec_obstacle {
	EXEC_FREE,
	EXEC_FILTERED,
	EXEC_UNSEEN, /* the runtime's file */
	EXEC_CROWDED /* its environment */
};

/* A program that was started, and has not loaded the runtime. */
struct hook_exec {
	__u32 pid, obstacle;
	char path[120];
};

struct run_counters {
	__u64 magic;
	struct call_counts calls;
	__u64 lost;	/* records */
	__u64 waited;	/* ticks, for their reader */
	__u64 slowed;	/* ticks of which hooks have taken more than half */
	__u64 nameless; /* passes of regions */
	__u64 unbegun;	/* ends of spans */
	__u32 more_execs, clockless, sealed, tuned, unfollowed; /* processes */
	__u32 unattached,
		unattached_error; /* children with no results, and an errno or 0 for seccomp */
	__u32 threads;		  /* that have opened counters which take turns */
	__u32 errors[MAX_VALUES]; /* from opening each event */
	struct {
		__u32 installs, failure;
	} objects[HOOK_OBJECTS];
	struct hook_exec execs[HOOK_EXECS];
	bool matched[ARENA_PATTERNS]; /* by the offset of a pattern of regions */
	struct hook_refusals {
		__u64 calls[REASONS];
	} refused[]; /* for each target, the calls that have no row */
};

static inline size_t run_counters_size(const struct hook_plan *plan)
{
	return sizeof(struct run_counters) + (plan->targets + 1) * sizeof(struct hook_refusals);
}

/* The messages to funcstat's control socket. */
enum knock_kind {
	KNOCK_JOIN,    /* of a new program. The answer has the descriptors of enum hook_memory */
	KNOCK_FAILED,  /* after that, with an errno */
	KNOCK_RESULTS, /* of a forked child, with the descriptor of those that it has made */
};

struct control_message {
	char token[HOOK_TOKEN];
	__u32 kind, error;
};

enum hook_memory {
	MEMORY_PLAN,
	MEMORY_RUN_COUNTERS,
	MEMORY_RESULTS,
	HOOK_MEMORIES
};
