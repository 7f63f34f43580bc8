/* A goroutine waits in Go's own scheduler, which the kernel does not see. So that has probes. */
#pragma once

#include "places.h"

/* A uprobe's handler can be preempted, so it cannot build a record where the switches do. */
GLOBAL int send_parking(const struct thread *thread, __u64 time, __u64 limit)
{
	struct place_record *record =
		settings.go && has_room_for_stack()
			? bpf_ringbuf_reserve(&records, offsetof(struct place_record, deeper), 0)
			: NULL;

	if (!record) {
		ADD(status.lost_places, 1);
		return 0;
	}
	record->type = RECORD_BLOCK;
	record->time = time;
	record->futex = 0;
	record->pid = thread ? thread->pid : 0;
	record->tid = thread ? waiter_id(thread, thread->goroutine) : 0;
	record->has_stack = true;
	copy_stack(NULL, &record->stack, limit, STACK_PIECES);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline void leave_thread(struct thread *thread, struct stack *stack, __u64 g,
					 bool parks)
{
	__u64 now = bpf_ktime_get_ns();

	thread->goroutine = g;
	if (parks && settings.explains)
		send_parking(thread, now, stack_limit(thread));
	thread->goroutine = 0;
	stack->goroutine.so_far = thread->schedule.so_far;
	stack->goroutine.left_at = now;
	stack->goroutine.ready_at = parks ? 0 : now;
}

/* One that the network has made ready passes no probe before it runs. */
static __always_inline void join_thread(struct thread *thread, struct stack *stack, __u64 g)
{
	__u64 now = bpf_ktime_get_ns(), left = stack->goroutine.left_at,
	      ready = stack->goroutine.ready_at ?: now;
	struct resume_record resume = {
		RECORD_RESUME, left, { now - ready, ready - left }, .tid = waiter_id(thread, g)
	};

	if (!left)
		return;
	stack->goroutine.left_at = 0;
	/* Its calls take their waits from the totals of the thread that they end on. */
	thread->schedule.so_far =
		(struct delays){ stack->goroutine.so_far.waiting + resume.delays.waiting,
				 stack->goroutine.so_far.blocked + resume.delays.blocked };
	thread->schedule.stack_id = -1;
	if (settings.inner_size)
		keep_waits(thread, stack, left, resume.delays);
	else if (bpf_ringbuf_output(&records, &resume, sizeof(resume), BPF_RB_NO_WAKEUP))
		ADD(status.lost_places, 1);
}

GLOBAL int see_scheduler(struct thread *thread, __u32 event, __u64 current, __u64 argument)
{
	__u64 g = event == GO_PARKS ? current : argument;
	struct stack *stack = thread ? goroutine_stack(thread, g) : NULL;

	if (!thread)
		return 0;
	if (event <= GO_RUNS)
		thread->goroutine = 0;
	if (!stack || event == GO_SWITCHES)
		return 0;
	if (event == GO_RUNS) {
		join_thread(thread, stack, g);
		thread->goroutine = g;
	} else if (event != GO_READIES) {
		leave_thread(thread, stack, g, event == GO_PARKS);
	} else if (stack->goroutine.left_at && !stack->goroutine.ready_at) {
		/* One that the collector has preempted is readied too, but was never blocked. */
		stack->goroutine.ready_at = bpf_ktime_get_ns();
	}
	return 0;
}
