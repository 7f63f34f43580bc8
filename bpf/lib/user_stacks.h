/* Which of its stacks a user thread is on. */
#pragma once

#include "state.h"

/* The start of Go's runtime.g, which its own assembly and cgo depend on. */
struct go_stack {
	__u64 low, high;
};

/* A goroutine's stack moves as it grows, so positions on it count from its end. */
static __always_inline bool on_goroutine(__u64 g, __u64 *position)
{
	struct go_stack bounds;

	if (bpf_probe_read_user(&bounds, sizeof(bounds), (void *)g) || *position < bounds.low ||
	    *position > bounds.high)
		return false;
	*position -= bounds.high + 1;
	return true;
}

static __always_inline __u32 user_level(__u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return sp - task->sas_ss_sp < task->sas_ss_size ? LEVEL_SIGNAL : LEVEL_USER;
}
