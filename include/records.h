/* What the BPF programs send through the ring buffer. */
#pragma once

#include "layout.h"

enum {
	KERNEL_FRAMES = 64,
	STACK_PIECE = 512,
	STACK_PIECES = 32,
	BRANCH_STACK = 32,
	MEASURED = REASONS, /* in place of a reason */
};

struct origin {
	__u64 time;
	__u32 pid, tid, cpu;
	__u32 target;
	char comm[COMM_SIZE];
};

/* Cut after the values in use, unless a stack follows. */
struct call_record {
	struct origin origin;
	__u64 end;   /* by the clock, with the probes of nested calls */
	__u32 valid; /* a bit for each value */
	__u16 reason;
	bool cut_short;
	__u32 call, steps; /* with --path: its id, and the branches that it took */
	__u64 values[MAX_VALUES];
};

/* Most programs have no frame pointers, so the loader unwinds a copy of the user stack. */
struct stack_record {
	struct call_record call;
	__u64 kernel[KERNEL_FRAMES];
	__u64 ip, sp, fp, lr;
	__s32 kernel_size, user_size;
	char user[STACK_PIECES * STACK_PIECE];
};

struct event_record {
	struct origin origin;
	__u64 ip, address;
};

/* One branch of a call's path. No other record has this size. */
struct step_record {
	__u64 time, to; /* `to` is 0 or 1 for a conditional branch */
	__u32 site, call, pid, unused;
};

/* The CPU's last branches, newest first. Laid out as perf_branch_entry. */
struct hardware_branch {
	__u64 from, to, flags;
};

struct branch_stack_record {
	struct origin origin;
	__u64 count;
	struct hardware_branch branches[BRANCH_STACK];
};
