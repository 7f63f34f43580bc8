/* The settings that the loader gives the BPF programs, and the results that it reads back. */
#pragma once

#include <stdbool.h>

#include "accounting.h"
#include "call_record.h"
#include "formula.h"
#include "site.h"

enum {
	MAX_DEPTH = 4096,
	FENTRY_SLOTS = 32,
	TRACEPOINT_SLOTS = 32,
	KEY_WORDS = 4,
	LONGEST_CHAIN = 8, /* of programs on one tracepoint */
	CONTEXTS_PER_CPU =
		LONGEST_CHAIN + 2, /* tasks that preempt each other, and two kinds of interrupt */
	TRAP_SLOTS = 8, /* a power of two, for the verifier to see that an index is in bounds */
	NO_TARGET = 0x7fffffff,
	ALL_TARGETS = NO_TARGET - 1,
	NO_ROW = 0x7fffffff,
	MAX_BRANCHES = 4096,
	/* After a pause the probes have left the CPU's caches: wholly after 16 steps of 0.5 ms. */
	COLD_STEP_BITS = 19,
	COLD_STEPS = 16,
};

enum split {
	SPLIT_THREAD,
	SPLIT_PROCESS,
	SPLIT_COMM,
	SPLIT_CPU,
	SPLIT_CGROUP,
	SPLIT_CALLER,
	SPLIT_VALUE, /* an expression */
	SPLITS,
};

/* A key of `members` is a pid, or a tid with MEMBER_THREAD. */
enum membership {
	MEMBER_WAITING, /* the command, before its exec */
	MEMBER_COUNTED,
	MEMBER_THREAD = 1 << 30,
};

/* What one program on a raw tracepoint is for, and its place in that site's chain. */
struct tracepoint_slot {
	__u32 site;
	__u8 key_word; /* the argument that is all that its formula gives, or else KEY_WORDS */
	__u8 link;
	bool is_last;
};

/* Constant once loaded, so the verifier removes the code for what is off. */
struct settings {
	__u64 skip, limit;
	__u64 minimum[MAX_VALUES]; /* of a call that counts */
	__s64 preempt_count;	   /* on x86, how far that is from a CPU's run queue, or 0 */
	__u64 every;		   /* stream one occurrence in this many */
	__u32 values;		   /* time is value 0 */
	__u32 stand_in,
		stand_in_rate; /* which value stands in for cycles, or 0; its count in 2^16 ns */
	__u32 off_cpu;	       /* which value that is, or 0 */
	__u32 faults;	       /* a bit for each value that counts minor faults of user code */
	__u32 instructions;    /* a bit for each value that every instruction adds to */
	__u32 switches;	       /* a bit for each value that counts switches or migrations */
	__u32 branches;	       /* a bit for each value that counts branches of user code */
	__u32 turns;	       /* a bit for each value that takes turns with others */
	__u32 hardirq_shift;   /* in preempt_count, or 0 */
	__u32 cpus, shards, banks;
	__u32 first_keyed_row, rows, chunks;
	__u32 kernel_stack_size, page_size;
	__u32 inner_size; /* of a struct inner_call, or 0 unless the trace has trees */
	__u32 fentry_sites[FENTRY_SLOTS];
	struct tracepoint_slot tracepoint_slots[TRACEPOINT_SLOTS];
	__u8 splits; /* a bit for each enum split */
	bool split_on_demand;
	bool members_only, inherit, some_cpus, one_cgroup;
	bool subtract, spans, tails, go, trace, filter, stacks, inside_only;
	bool tree, indirect, probes_branches, paths, budget;
	bool only_stacks,
		blocks; /* samples are sent, and not counted; and so are threads' blocks */
	bool explains, formulas, shows, per, bounds;
	bool shortcuts;	  /* a label is all that expressions give, and all that rows are split by */
	bool holds_inner; /* calls, until it is known whether their tree is wanted */
	bool shows_inner; /* they have their arguments */
	bool keeps_givens;     /* from a call's entry to its exit */
	bool asks_whose;       /* a kernel call is, so interrupts have to be told from tasks */
	bool writes_registers; /* to do a probed instruction in the kernel's place */
	bool has_read_value, has_atomics, has_tail_calls;
};

/* What a pair of probes adds to the call that it measures, and to that call's callers. */
struct cost {
	__s64 floor, whole;
};

/* Written by the loader during a run. */
struct control {
	struct cost costs[TRAP_SLOTS][TRAP_SLOTS][MAX_VALUES]; /* by entry and exit */
	__u64 kretprobe_shift; /* of the stack pointer from entry to return */
	struct {
		__u64 start, length;
		__u32 cpu;
	} preemption;	  /* the last time that funcstat took a target's CPU, to calibrate there */
	__u32 outermost;  /* nonzero: calibrate as an outermost call */
	__u64 shows_from; /* the least time of a call whose values are sent */
	__u32 sends_samples; /* with so many bytes of their stacks, or 0 */
	__u32 counting;
	__u32 turn;	    /* goes up while no set of events is on */
	__u32 generation;   /* of the links whose hits count: the high half of their cookies */
	__u32 bank;	    /* the one that handlers write to */
	__u32 split_target; /* one, NO_TARGET or ALL_TARGETS */
};

/* Written by the programs. */
struct status {
	struct call_counts calls;
	__u64 occurrences;		  /* counted only for -c */
	__u64 rows, chunks;		  /* handed out */
	__u64 lost;			  /* records and samples */
	__u64 lost_places;		  /* of explain, or their stacks */
	__u64 lost_ways;		  /* destinations of branches, and their changes */
	__u64 unfollowed;		  /* child processes */
	__u64 exited, trapped;		  /* members, and those of them that died of SIGTRAP */
	__u64 leaderless;		  /* members that went on without their first thread */
	__u64 reborn, reborn_at;	  /* those of them in which another called exec; and when */
	__u64 elsewhere;		  /* their calls that -C or -G left out */
	__u64 in_interrupts;		  /* calls that only interrupted them */
	__u64 stood_in[TRACEPOINT_SLOTS]; /* hits that a later program handled, by the chain's first
					   */
	__u64 calibration[MAX_VALUES];	  /* the last calibration call, uncorrected */
	__u64 calibration_end[MAX_VALUES]; /* the readings at its exit */
	__u64 calibration_valid, calibration_shift, calibration_calls;
};

struct cpu_state {
	__u64 writers[2]; /* handlers at work in each bank */
	__u64 selected;	  /* by -C */
	__u64 owed;	  /* the amount of the samples for which the ring had no room */
	__u64 ended;	  /* about how many calls, which tells where the targets run */
	__u64 left_out[LEFT_OUT];
	__u64 nested[TRAP_SLOTS]
		    [TRAP_SLOTS];      /* about how many calls were in others, by entry and exit */
	__u64 traps[TRAP_SLOTS];       /* of the targets' own uprobes, by their kind */
	__u64 tail_probes[TRAP_SLOTS]; /* hits that tail calls add, by their kind */
	__u64 outside[TRAP_SLOTS];     /* hits of callees that are under no target */
} __attribute__((aligned(CACHE_LINE)));

/* The labels that the run is not split by are 0, and so are all of them below a tree's root. */
struct row_key {
	__u64 cgroup;
	__u64 caller; /* or where an indirect call has gone */
	__u64 values; /* a hash of those of the expressions */
	__u32 target;
	__u32 parent; /* in a tree, the row of the call around it, or NO_ROW */
	__u32 pid, tid, cpu;
	__u32 labelled; /* by comm, a hash of that */
};

struct row_label {
	struct row_key key;
	char thread[COMM_SIZE], process[COMM_SIZE];
	__u64 written; /* set last */
	__u64 blind;   /* some of its calls were a SITE_LEAF */
};

/* One for each row and bank. */
struct row_counts {
	__u64 entered,
		unbegun; /* in bank 0 only, and never cleared. The second is of spans' ends */
	__u64 dirty, cut_short, cold;
	__u64 below; /* calls that did not reach the minimum */
	__s64 unmeasured[REASONS];
} __attribute__((aligned(CACHE_LINE)));

/* With a budget, a target's probes are on only in windows. */
struct window {
	__u64 hits;
	__s64 open; /* calls that began in this one, and count */
	__u32 number;
	__u32 muted; /* no call begins, while the probes go on or come off */
} __attribute__((aligned(CACHE_LINE)));

struct destination {
	__u64 to;
	__u32 site, pid;
};

struct sample_key {
	__u64 ip;
	__u32 pid, bank;
};

/* An open call. Maps hold it cut after the values in use. */
struct frame {
	__u64 position; /* the stack pointer at entry */
	__u64 task, tick;
	__u64 returns_to;	/* once it has made a tail call, and else 0 */
	__u64 waiting, blocked; /* its thread's totals, when it began */
	__u64 destination;	/* of a SITE_INDIRECT */
	__u64 given;		/* where its values are kept, or 0 */
	__s64 units;		/* for --per, or negative */
	__u32 site, jump;	/* its entry, and its last tail call */
	__u32 function;		/* the one whose exits end it */
	__u32 target, row;	/* a call that does not count has its caller's row */
	__u32 window, steps;
	/* Of a span in a tree: the row around it, and the thread's innermost span before it. */
	__u32 parent, outer_span, outer_depth;
	__u32 sleeps; /* the thread's voluntary switches before it */
	__u32 flags;  /* of its entry site */
	__u8 level, trap, passed;
	__u16 links; /* how many calls under it have led to it by tail calls, and end with it */
	bool counted, again;
	bool pending; /* --where has yet to decide */
	__u8 cold;    /* the steps for which its thread had hit no probe */
	bool revived; /* it was taken for unwound, and was on another fiber */
	struct {
		__u64 start;
		__s64 nested; /* the values of measured calls inside it */
		__s64 probes; /* what their probes cost */
	} values[MAX_VALUES];
};

#define FRAME_SIZE(count) __builtin_offsetof(struct frame, values[count])
