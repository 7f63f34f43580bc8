/* The maps and globals. They are allocated before the run, so a kprobe never calls an allocator. */
#pragma once

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "records.h"

#define ONCE(place) (*(volatile typeof(place) *)&(place))
#define SPLITS_BY(kind) (settings.splits >> SPLIT_##kind & 1)
#define EACH_VALUE(v) for (__u32 v = 0; v < MAX_VALUES && v < settings.values; v++)
#define EACH_EVENT(v) for (__u32 v = 1; v < MAX_VALUES && v < settings.values; v++)

/*
 * The verifier checks a global function once, not once for each path that leads to it. It allows
 * calls 8 deep, and those from a program through enter() or leave() to take_lock() are that.
 */
#define GLOBAL __attribute__((noinline))

/* A thread has several stacks. A call on a later one is nested in those on the earlier ones. */
enum level {
	LEVEL_USER,
	LEVEL_SIGNAL,
	LEVEL_KERNEL,
	LEVEL_INTERRUPT,
	LEVEL_ANY, /* of a span with a key, which belongs to no thread */
};

/* Who owns a stack of calls, or names one call of it. */
struct owner {
	__u64 address;
	__u32 process, index;
};

enum {
	INNER_RINGS = 8 /* the tiers of calls, and from 4 on those of waits */
};

/* What has happened inside the outermost call that counts. */
struct inner_log {
	__u64 calls;
	__u32 used[INNER_RINGS];
	bool open;
};

/* The open calls of a thread or goroutine. All but the innermost are in `frames`. */
struct stack {
	struct owner owner; /* its index is the depth */
	__u64 outermost;    /* position; for explain in the kernel, its return address */
	__u64 unpaid;	    /* the last trap's kind plus 1, unless it began or ended a call */
	struct inner_log log;
	struct {
		struct delays so_far;
		__u64 left_at, ready_at; /* the second is 0 while it is parked */
	} goroutine;
	struct frame top;
};

/* Where the probe being handled was hit. */
struct hit {
	__u64 position, returns_to, ip;
	__u64 way;	 /* whether a branch is taken, or where it or an indirect call goes */
	__u64 registers; /* their address */
	__u32 level, site, window;
	bool muted;
	bool in_interrupt; /* known only where the run asks whose a call is */
	bool found;	   /* a call that it belongs to */
	bool shared;	   /* another site has been handled for the same trap */
};

/* What the formula that was worked out last has given. */
struct findings {
	__u64 label, key;
	__s64 units;
	__u32 verdict;
	bool exist, has_key, decides, at_end, in_kernel;
};

/* One trap can end a call and begin another. */
struct scratch {
	struct given begun, ended;
};

/* A function that bounds a span has returned. The program acts on that, as its calls nest less. */
struct bound {
	__u64 given, start;
	__s64 probes;
	__u32 site;
	bool waits;
};

enum {
	BLOCK_PLACES = 8
};

struct thread {
	__u32 pid, tid; /* as funcstat sees them */
	bool own, busy, off_cpu, runs_go;
	__u64 switches;	 /* the kernel's count of them, when last seen */
	__u32 turn;	 /* likewise, of the sets of events */
	__u64 tick;	 /* orders readings and breaks */
	__u64 borrowers; /* of one of `contexts` */
	__u32 trap_place, trap_site;
	__u32 spans, span_target; /* how many are open, and the last to begin */
	__u32 span_row,
		span_depth; /* in a tree: that one's row, and the calls that are open around it */
	struct {
		__u64 g, m; /* the last goroutine to call C here, and its thread as Go has it */
	} cgo;
	__u64 goroutine; /* that it runs, if that has open calls and waits are followed; or 0 */
	struct hit hit;
	struct findings found, found_at_entry; /* the second while calls are given up */
	__u64 shortcut; /* this hit's word in `shortcuts`, with or without a row; or 0 */
	struct bound first, last;
	__u64 tree, inner_calls; /* of `ended` */
	struct {
		struct delays so_far, of_ended;
		struct resume_record away; /* its time is 0 while the thread runs */
		__u64 woken_at;
		__s64 stack_id;	  /* of the kernel's frames, where it has blocked */
		__u64 span_limit; /* for the stacks of its outermost span */
		__u64 paid_until; /* for the stacks of its blocks, with the places of the last ones
				   */
		__u32 places[BLOCK_PLACES];
		bool blocked;
	} schedule;
	struct {
		__u64 now, offset, paused;
		__u64 lag;	       /* time enabled less time running */
		__u64 broken_at;       /* calls opened up to this tick have no value */
		__s64 spent, spending; /* by all probes before this one, and by this one */
		__s64 own;	       /* the self of all calls so far */
	} values[MAX_VALUES];
	union {
		struct call_record ended;
		struct path_record ended_path;
	};
	struct stack stack;
};

/* For each branch, 0 or the way that a thread last took plus 1. */
struct last_ways {
	__u8 of[MAX_BRANCHES];
};

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {};
struct control control = {};
struct status status __attribute__((aligned(CACHE_LINE))) = {};

/* The loader sets the sizes. */
#define MAP(name, kind, key_type, value_type, flags)                                               \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__uint(max_entries, 1);                                                            \
		__uint(map_flags, flags);                                                          \
		__uint(key_size, sizeof(key_type));                                                \
		__uint(value_size, sizeof(value_type));                                            \
	} name SEC(".maps")
#define SHARED_ARRAY(name, value_type) MAP(name, ARRAY, __u32, value_type, BPF_F_MMAPABLE)

SHARED_ARRAY(sites, struct site);
SHARED_ARRAY(cpus, struct cpu_state);
SHARED_ARRAY(labels, struct row_label);
SHARED_ARRAY(counts_by_row, struct row_counts);
SHARED_ARRAY(totals, struct totals);
SHARED_ARRAY(chunks, struct chunk);
SHARED_ARRAY(branch_sites, struct branch_site);
SHARED_ARRAY(windows, struct window);
SHARED_ARRAY(formulas, struct formula);
SHARED_ARRAY(row_givens, struct given);		   /* beside `labels` */
SHARED_ARRAY(shares, struct share);		   /* beside `totals` */
MAP(places, ARRAY, __u32, struct place_record, 0); /* to build them in, two for each CPU */
MAP(contexts, ARRAY, __u32, struct thread, 0);	   /* stand in for threads, at tracepoints */
MAP(scratches, HASH, __u64, struct scratch, 0);	   /* by the owner of a thread's stack */
MAP(givens, LRU_HASH, __u64, struct given, 0);
MAP(destinations, HASH, struct destination, __u64, 0);
MAP(last_ways, HASH, __u64, struct last_ways, 0); /* by task */
MAP(keyed_rows, HASH, struct row_key, __u32, 0);
MAP(members, HASH, __u32, __u32, 0);
MAP(threads, HASH, __u64, struct thread, 0); /* by task */
MAP(goroutines, HASH, struct owner, struct stack, 0);
MAP(frames, HASH, struct owner, struct frame, 0);
MAP(spans, HASH, struct owner, struct frame, 0);
MAP(parked, LRU_HASH, struct owner, struct frame, 0);
MAP(inner_chunks, HASH, struct owner, struct inner_chunk, 0);
MAP(blank_chunk, ARRAY, __u32, struct inner_chunk, 0);
MAP(wait_stacks, STACK_TRACE, __u32, __u64[WAIT_FRAMES], 0);
MAP(samples, HASH, struct sample_key, __u64, 0);
MAP(lock, HASH, __u32, __u32, 0);
MAP(counters, PERF_EVENT_ARRAY, __u32, __u32, 0);
MAP(cgroup, CGROUP_ARRAY, __u32, __u32, 0);
MAP(no_programs, PROG_ARRAY, __u32, __u32, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

static __always_inline void *element(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline struct stack *goroutine_stack(const struct thread *thread, __u64 g)
{
	struct owner key = { g, thread->stack.owner.process };

	return settings.go && g ? bpf_map_lookup_elem(&goroutines, &key) : NULL;
}
