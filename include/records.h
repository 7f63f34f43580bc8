/* What the BPF programs send through the ring buffer. */
#pragma once

#include "layout.h"

enum {
	KERNEL_FRAMES = 64,
	STACK_PIECE = 512,
	STACK_PIECES = 32,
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
	__u32 reason;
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
