/* For explain and profile: where a thread runs and blocks, and for how long it is away. */
#pragma once

#include "stack.h"
#include "user_stacks.h"

enum {
	PF_EXITING = 0x4,
	PF_KTHREAD = 0x200000,
	SHORTEST_WOKEN = 20000, /* ns of a block, from which on its waker sends its stack */
	STACK_PRICE = 500000,	/* ns */
	STACK_BURST = 64 * STACK_PRICE,
};

#define FOLLOWS_WAITS (settings.explains || settings.blocks || settings.inner_size)

static __always_inline bool is_in_call(const struct thread *thread)
{
	return thread && !thread->own &&
	       (depth_of(&thread->stack) || thread->spans || (settings.go && thread->goroutine));
}

static __always_inline struct stack *stack_in_use(struct thread *thread)
{
	return goroutine_stack(thread, thread->goroutine) ?: &thread->stack;
}

/* The stack pointer of the first frame that is outside all calls. */
static __always_inline __u64 stack_limit(const struct thread *thread)
{
	const struct stack *stack = &thread->stack,
			   *goroutine = goroutine_stack(thread, thread->goroutine);
	__u64 of_spans = thread->spans ? thread->schedule.span_limit : 0;
	__u64 of_calls = depth_of(stack) ? stack->outermost + !!RETURN_ADDRESS_SIZE : 0;

	if (goroutine)
		return address_on_goroutine(thread->goroutine, goroutine->outermost) +
		       !!RETURN_ADDRESS_SIZE;
	if (depth_of(stack) && limit_is_in_kernel(stack->outermost))
		return of_spans ?: stack->outermost;
	return of_spans > of_calls ? of_spans : of_calls;
}

/* Stacks leave half of the ring to the other records. */
static __always_inline bool has_room_for_stack(void)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) <
	       bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 2;
}

static __always_inline struct place_record *begin_place(__u64 type, __u32 pid, __u32 tid)
{
	/* A sample can interrupt a switch. */
	struct place_record *record =
		element(&places, bpf_get_smp_processor_id() * 2 + (type == RECORD_SAMPLE));

	if (!record)
		return NULL;
	record->type = type;
	record->time = bpf_ktime_get_ns();
	record->pid = pid;
	record->tid = tid;
	record->futex = 0;
	record->has_stack = has_room_for_stack();
	return record;
}

static __always_inline void send_place(void *ctx, struct place_record *record, __u64 limit)
{
	__u64 size = offsetof(struct place_record, stack);

	if (!record)
		return;
	if (record->has_stack) {
		copy_stack(ctx, &record->stack, limit,
			   settings.explains ? STACK_PIECES : WHOLE_STACK_PIECES);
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

static __always_inline bool is_blocking(bool preempted)
{
	return !preempted && ((struct task_struct *)bpf_get_current_task_btf())->__state;
}

/* A copy costs as much as a switch. So a thread that keeps blocking at one place sends few. */
static __always_inline bool affords_stack(struct thread *thread, struct place_record *record)
{
	__u64 place = scramble(scramble(USER_REGISTER(sp)) ^ USER_REGISTER(ip));
	__u32 *seen = &thread->schedule.places[place % BLOCK_PLACES];

	record->place = place >> 32;
	if (thread->schedule.paid_until + STACK_BURST < record->time)
		thread->schedule.paid_until = record->time - STACK_BURST;
	if (thread->schedule.paid_until <= record->time)
		thread->schedule.paid_until += STACK_PRICE;
	else if (*seen == record->place)
		return false;
	*seen = record->has_stack ? record->place : 0;
	return true;
}

static __always_inline void leave_cpu(void *ctx, struct thread *thread, bool preempted,
				      struct task_struct *next)
{
	struct resume_record *away = &thread->schedule.away;
	struct place_record *record =
		begin_place(RECORD_BLOCK, thread->pid, waiter_id(thread, thread->goroutine));

	if (!record)
		return;
	thread->schedule.blocked = is_blocking(preempted);
	away->time = record->time;
	away->competitor.tid = 0;
	if (!thread->schedule.blocked) {
		name_task(&away->competitor, next);
		return;
	}
	if (settings.blocks && !affords_stack(thread, record))
		record->has_stack = false;
	if (settings.explains && (__u32)user_register(SYSCALL_NUMBER_AT) == SYSCALL_FUTEX)
		record->futex = user_register(SYSCALL_ARGUMENT_AT);
	send_place(ctx, record, settings.blocks ? ~0ULL : stack_limit(thread));
}

/* The current task ends that thread's block. */
static __always_inline void send_waker(void *ctx, const struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct resume_record *away = &thread->schedule.away;
	struct place_record *record;

	if (!away->time || !thread->schedule.blocked ||
	    thread->schedule.woken_at - away->time < SHORTEST_WOKEN ||
	    !(record = begin_place(RECORD_WAKE, away->waker.pid,
				   waiter_id(thread, thread->goroutine))))
		return;
	record->time = away->time;
	if (record->has_stack)
		send_place(ctx, record,
			   away->waker.pid && !(task->flags & PF_KTHREAD) ? ~0ULL
									  : STACK_OF_KERNEL);
}

/* The same for a trace's tree, which gets the wait once that is over. */
static __always_inline void leave_cpu_in_tree(void *ctx, struct thread *thread, bool preempted)
{
	thread->schedule.away.time = bpf_ktime_get_ns();
	thread->schedule.blocked = is_blocking(preempted);
	thread->schedule.stack_id =
		thread->schedule.blocked ? bpf_get_stackid(ctx, &wait_stacks, 0) : -1;
}

/* For profile, of any thread that counts. The kernel's own have no work while they are blocked. */
static __always_inline void follow_block(void *ctx, struct thread *thread, bool preempted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct origin who = {};

	if (!is_blocking(preempted) || task->flags & (PF_EXITING | PF_KTHREAD) || !identify(&who) ||
	    !counts_here())
		return;
	thread = thread ?: new_thread(bpf_get_current_task(), who.pid, who.tid);
	if (thread)
		leave_cpu(ctx, thread, false, NULL);
	else
		ADD(status.lost_places, 1);
}

static __always_inline void send_resume(struct thread *thread, struct task_struct *previous)
{
	struct resume_record *away = &thread->schedule.away;

	if (thread->schedule.blocked && previous)
		name_task(&away->competitor, previous);
	away->type = RECORD_RESUME;
	away->tid = waiter_id(thread, thread->goroutine);
	if (bpf_ringbuf_output(&records, away, sizeof(*away), BPF_RB_NO_WAKEUP))
		ADD(status.lost_places, 1);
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
	if (settings.inner_size) {
		keep_waits(thread, stack_in_use(thread), away->time, away->delays);
	} else {
		send_resume(thread, previous);
	}
	away->time = away->waker.tid = thread->schedule.woken_at = 0;
}
