/* What the BPF programs send through the ring buffer. */
#pragma once

#include "layout.h"

enum {
	KERNEL_FRAMES = 64,
	STACK_PIECE = 512,
	STACK_PIECES = 32,
	BRANCH_STACK = 32,
};

/* The first word of each. */
enum record_type {
	RECORD_CALL,
	RECORD_GIVEN,
	RECORD_STACK,
	RECORD_PATH,
	RECORD_STEP,
	RECORD_EVENT,
	RECORD_BRANCH_STACK,
};

struct origin {
	__u64 time;
	__u32 pid, tid, cpu;
	__u32 target;
	char comm[COMM_SIZE];
};

struct path_record {
	struct call_record call;
	__u32 id, steps; /* which its steps have too, and how many it took */
};

struct given_record {
	struct call_record call;
	struct given given;
};

/* Most programs have no frame pointers, so the loader unwinds a copy of the user stack. */
struct stack_record {
	struct call_record call;
	struct given given; /* if the run shows values */
	__u64 kernel[KERNEL_FRAMES];
	__u64 ip, sp, fp, lr;
	__s32 kernel_size, user_size;
	char user[STACK_PIECES * STACK_PIECE];
};

struct event_record {
	__u64 type;
	struct origin origin;
	__u64 ip, address;
};

/* One branch of a call's path. */
struct step_record {
	__u64 type;
	__u64 time, to; /* `to` is 0 or 1 for a conditional branch */
	__u32 site, call, pid, unused;
};

/* The CPU's last branches, newest first. Laid out as perf_branch_entry. */
struct hardware_branch {
	__u64 from, to, flags;
};

struct branch_stack_record {
	__u64 type;
	struct origin origin;
	__u64 count;
	struct hardware_branch branches[BRANCH_STACK];
};
