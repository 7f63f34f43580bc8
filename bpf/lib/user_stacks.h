/* Which of its stacks a user thread is on. */
#pragma once

#include "state.h"

/* The start of Go's runtime.g, which its own assembly and cgo depend on. */
struct go_stack {
	__u64 low, high;
};

enum {
	/* Offsets in Go's struct g. */
	G_M = 48,
	G_SAVED_SP = 56,
	C_STACK_BITS = 28
};

/*
 * A goroutine's stack moves as it grows, so positions on it count from its end. Lower positions are
 * kept for cgo's calls.
 */
static __always_inline bool on_goroutine(__u64 g, __u64 *position)
{
	struct go_stack bounds;

	if (bpf_probe_read_user(&bounds, sizeof(bounds), (void *)g) || *position < bounds.low ||
	    *position > bounds.high)
		return false;
	*position = (*position - bounds.high - 1) << C_STACK_BITS;
	return true;
}

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* The way back, wherever the stack is now. */
static __always_inline __u64 address_on_goroutine(__u64 g, __u64 position)
{
	return word_at(g + offsetof(struct go_stack, high)) + 1 + ((__s64)position >> C_STACK_BITS);
}

static __always_inline void see_cgo_call(struct thread *thread, __u64 g)
{
	thread->cgo.g = g;
	thread->cgo.m = word_at(g + G_M);
}

/*
 * C that a goroutine has called runs on the thread's own stack. Its calls go on the goroutine's,
 * between the call that led to them and any that they make back into Go.
 */
static __always_inline bool under_goroutine(struct thread *thread)
{
	__u64 g = thread->cgo.g, left_at, depth;

	if (!g || word_at(g + G_M) != thread->cgo.m)
		return false;
	/* The first field of an m is the g that stands for its thread's stack. */
	depth = word_at(word_at(thread->cgo.m) + offsetof(struct go_stack, high)) -
		thread->hit.position;
	left_at = word_at(g + G_SAVED_SP);
	if (depth >> C_STACK_BITS || !on_goroutine(g, &left_at))
		return false;
	thread->hit.position = left_at - depth;
	return true;
}

static __always_inline __u32 user_level(__u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return sp - task->sas_ss_sp < task->sas_ss_size ? LEVEL_SIGNAL : LEVEL_USER;
}
