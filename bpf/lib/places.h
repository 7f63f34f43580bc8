/* For explain: where a thread runs and blocks inside a call, and for how long it is away. */
#pragma once

#include "stack.h"

static __always_inline bool is_in_call(const struct thread *thread)
{
	return thread && !thread->own && (depth_of(&thread->stack) || thread->spans);
}

/* The stack pointer of the first frame that is outside all calls. */
static __always_inline __u64 stack_limit(const struct thread *thread)
{
	const struct stack *stack = &thread->stack;
	__u64 of_spans = thread->spans ? thread->schedule.span_limit : 0;
	__u64 of_calls = depth_of(stack) ? stack->outermost + !!RETURN_ADDRESS_SIZE : 0;

	if (depth_of(stack) && limit_is_in_kernel(stack->outermost))
		return of_spans ?: stack->outermost;
	return of_spans > of_calls ? of_spans : of_calls;
}

/* Stacks leave half of the ring to the other records. */
static __always_inline void send_place(void *ctx, __u64 type, __u64 time, __u32 pid, __u32 tid,
				       __u64 limit)
{
	/* A sample can interrupt a switch. */
	struct place_record *record = element(&places, type == RECORD_SAMPLE);
	__u64 size = offsetof(struct place_record, stack);

	if (!record)
		return;
	record->type = type;
	record->time = time;
	record->pid = pid;
	record->tid = tid;
	record->has_stack = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) <
			    bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 2;
	if (record->has_stack) {
		copy_stack(ctx, &record->stack, limit);
		size = offsetof(struct place_record, stack.user) +
		       (__u32)ONCE(record->stack.user_size);
	}
	asm volatile("" : "+r"(size));
	if (size > sizeof(*record) || bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP))
		ADD(status.lost_places, 1);
}

static __always_inline void name_task(struct task_name *name, struct task_struct *task)
{
	name->pid = visible_pid(task);
	/* One outside funcstat's pid namespace has no id here, and is not the idle task either. */
	name->tid = visible_id((__u64)task) ?: BPF_CORE_READ(task, pid) ? ~0 : 0;
	BPF_CORE_READ_STR_INTO(&name->comm, task, comm);
}

static __always_inline void leave_cpu(void *ctx, struct thread *thread, bool preempted,
				      struct task_struct *next)
{
	struct resume_record *away = &thread->schedule.away;

	thread->schedule.blocked =
		!preempted && ((struct task_struct *)bpf_get_current_task_btf())->__state;
	away->time = bpf_ktime_get_ns();
	away->competitor.tid = 0;
	if (thread->schedule.blocked)
		send_place(ctx, RECORD_BLOCK, away->time, thread->pid, thread->tid,
			   stack_limit(thread));
	else
		name_task(&away->competitor, next);
}

/* `previous` had the CPU until now, or is NULL. A thread can be woken before it has quite left. */
static __always_inline void return_to_cpu(struct thread *thread, struct task_struct *previous)
{
	struct resume_record *away = &thread->schedule.away;
	__u64 now = bpf_ktime_get_ns(),
	      woken = thread->schedule.blocked ? thread->schedule.woken_at ?: now : 0;

	woken = woken < away->time ? away->time : woken > now ? now : woken;
	away->delays = (struct delays){ now - woken, woken - away->time };
	thread->schedule.so_far.waiting += away->delays.waiting;
	thread->schedule.so_far.blocked += away->delays.blocked;
	if (thread->schedule.blocked && previous)
		name_task(&away->competitor, previous);
	away->type = RECORD_RESUME;
	away->tid = thread->tid;
	if (bpf_ringbuf_output(&records, away, sizeof(*away), BPF_RB_NO_WAKEUP))
		ADD(status.lost_places, 1);
	away->time = away->waker.tid = thread->schedule.woken_at = 0;
}
