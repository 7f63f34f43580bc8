/* What the BPF programs send through the ring buffer. */
#pragma once

#include "inner_call.h"
#include "layout.h"

enum {
	KERNEL_FRAMES = 64,
	STACK_PIECE = 512,
	STACK_PIECES = 32,
	WHOLE_STACK_PIECES = 128, /* of a profile, whose stacks have to reach main() */
	BRANCH_STACK = 32,
	CHUNK_CALLS = 32,
	WAIT_FRAMES = 16,
};

/* The first word of each. */
enum record_type {
	RECORD_CALL,
	RECORD_LONG,
	RECORD_STACK,
	RECORD_PATH,
	RECORD_STEP,
	RECORD_EVENT,
	RECORD_BRANCH_STACK,
	RECORD_SAMPLE,
	RECORD_BLOCK,
	RECORD_WAKE,
	RECORD_RESUME,
	RECORD_INNER,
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

/* Most programs have no frame pointers, so the loader unwinds a copy of the user stack. */
struct stack_copy {
	__u64 kernel[KERNEL_FRAMES];
	__u64 ip, sp, fp, lr;
	__u64 limit; /* frames whose stack pointer reaches it are not wanted */
	__s32 kernel_size, user_size;
	char user[STACK_PIECES * STACK_PIECE];
};

/* A `limit` can also be a return address in the kernel, from which on no frames are wanted. */
static inline bool limit_is_in_kernel(__u64 limit)
{
	return (__s64)limit < -1;
}

/* Or one of these, for only the frames of the kernel, or of the interrupt. */
#define STACK_OF_KERNEL (-2ULL)
#define STACK_OF_INTERRUPT (-3ULL)

/* For how long a thread has not run. */
struct delays {
	__u64 waiting, blocked;
};

/* Up to CHUNK_CALLS of struct inner_call follow it. One that found no room has no start. */
struct inner_chunk {
	__u64 type;
	__u64 tree; /* tells them from those of other threads and goroutines */
	__u32 pid, tid;
	__u64 calls;
};

/* It ends after the last part that the run has. */
struct long_record {
	struct call_record call;
	struct delays delays;
	__u64 tree, inner_calls; /* the first is 0 if those are not known. In explain, see
				    waiter_id() */
	bool outermost, has_given;
	struct given given;
	struct stack_copy stack;
};

/*
 * Where a thread runs or blocks, or from where it is woken. It ends with the copy of the stack, and
 * may have none. A wake has the time and the `tid` of its block, and the waker's `pid`.
 */
struct place_record {
	__u64 type, time;
	union {
		__u64 amount; /* of its event, that a sample stands for */
		__u64 futex;  /* that a block waits for, or 0 */
	};
	__u32 pid, tid;
	__u32 has_stack, place; /* the second is a hash of where a thread blocks */
	struct stack_copy stack;
	char deeper[(WHOLE_STACK_PIECES - STACK_PIECES) * STACK_PIECE]; /* which it can run into */
};

/* A thread of any process, or with a tid of 0 none. */
struct task_name {
	__u32 pid, tid;
	char comm[COMM_SIZE];
};

/* A thread is back on a CPU, which it had left at `time`. */
struct resume_record {
	__u64 type, time;
	struct delays delays;
	struct task_name waker, competitor;
	__u32 tid;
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
