/* A record for each call. The loader polls, so nothing here wakes it or waits for it. */
#pragma once

#include "atomics.h"
#include "formulas.h"

static __always_inline void stamp(struct origin *origin)
{
	origin->cpu = bpf_get_smp_processor_id();
	bpf_get_current_comm(origin->comm, sizeof(origin->comm));
}

static __always_inline void send(void *record, __u64 size)
{
	if (bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP))
		ADD(status.lost, 1);
}

/* A register of a thread's user code. */
static __always_inline __u64 register_of(struct task_struct *task, __u64 offset)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (void *)bpf_task_pt_regs(task) + offset);
	return value;
}

static __always_inline __u64 user_register(__u64 offset)
{
	return register_of(bpf_get_current_task_btf(), offset);
}

#define USER_REGISTER(name) user_register(offsetof(struct pt_regs, name))

static __always_inline bool reaches_minimum(const struct call_record *call)
{
	return !settings.filter || record_reaches(call, settings.minimum, settings.values);
}

static __always_inline bool is_wanted(const struct call_record *call)
{
	return settings.inner_size ? tree_is_wanted(call, settings.minimum, settings.values)
				   : reaches_minimum(call);
}

static __always_inline void copy_registers(struct stack_copy *copy, struct task_struct *task)
{
	copy->ip = register_of(task, offsetof(struct pt_regs, ip));
	copy->sp = register_of(task, offsetof(struct pt_regs, sp));
	copy->fp = register_of(task, offsetof(struct pt_regs, fp));
	copy->lr = RETURN_ADDRESS_SIZE ? 0 : register_of(task, offsetof(struct pt_regs, fp) + 8);
}

/* Without a context it has no kernel frames. */
static __always_inline void copy_stack(void *ctx, struct stack_copy *copy, __u64 limit, int pieces)
{
	__u64 start;
	int piece;

	copy->kernel_size = ctx ? bpf_get_stack(ctx, copy->kernel, sizeof(copy->kernel), 0) : 0;
	copy_registers(copy, bpf_get_current_task_btf());
	copy->limit = limit < copy->sp ? ~0ULL : limit;
	copy->user_size = 0;
	if (limit_is_in_kernel(limit))
		return;
	/* In aligned pieces, as a read that runs off the end of the stack gives nothing. */
	start = copy->sp & -STACK_PIECE;
	for (piece = 0; piece < pieces && start < ONCE(copy->limit); piece++, start += STACK_PIECE)
		if (bpf_probe_read_user(copy->user + (__u64)piece * STACK_PIECE, STACK_PIECE,
					(void *)start))
			break;
	copy->user_size = piece * STACK_PIECE;
}

/* What explain knows a thread or a goroutine by. No thread has an id with the top bit. */
static __always_inline __u32 waiter_id(const struct thread *thread, __u64 g)
{
	return settings.go && g ? scramble(scramble(g) + thread->pid) >> 32 | 1U << 31
				: thread->tid;
}

/* The size must be a constant. */
static __always_inline struct long_record *begin_long_record(const struct thread *thread,
							     __u64 size)
{
	const struct stack *goroutine =
		settings.explains ? goroutine_stack(thread, thread->goroutine) : NULL;
	struct long_record *record = bpf_ringbuf_reserve(&records, size, 0);

	if (!record) {
		ADD(status.lost, 1);
		return NULL;
	}
	bpf_probe_read_kernel(&record->call, sizeof(record->call), &thread->ended);
	record->call.type = size == sizeof(*record) ? RECORD_STACK : RECORD_LONG;
	record->delays = thread->schedule.of_ended;
	record->tree = settings.explains ? waiter_id(thread, thread->goroutine) : thread->tree;
	record->inner_calls = thread->inner_calls;
	record->outermost =
		(goroutine ? goroutine->owner.index : thread->stack.owner.index) + thread->spans <=
		1;
	record->has_given = settings.shows && size > offsetof(struct long_record, given);
	if (settings.shows && size > offsetof(struct long_record, given))
		bpf_probe_read_kernel(&record->given, sizeof(record->given),
				      scratch_given(thread, thread->found.at_end));
	return record;
}

static __always_inline void send_with_stack(void *ctx, const struct thread *thread)
{
	struct long_record *record = begin_long_record(thread, sizeof(*record));

	if (!record)
		return;
	copy_stack(thread->hit.level >= LEVEL_KERNEL ? ctx : NULL, &record->stack, ~0ULL,
		   STACK_PIECES);
	if (thread->hit.in_interrupt)
		record->stack.limit = STACK_OF_INTERRUPT;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

GLOBAL int send_with_user_stack(const struct thread *thread)
{
	if (thread)
		send_with_stack(NULL, thread);
	return 0;
}

static __always_inline void send_long(const struct thread *thread, __u64 size)
{
	struct long_record *record = begin_long_record(thread, size);

	if (record)
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* Sends thread->ended. Returns true if it waits for its stack, which takes the probe's context. */
GLOBAL int trace_call(struct thread *thread)
{
	if (!thread || thread->own || !is_wanted(&thread->ended))
		return false;
	thread->ended.pid = pid_of(thread);
	thread->ended.tid = settings.explains ? thread->tid : tid_of(thread);
	thread->ended.cpu = bpf_get_smp_processor_id();
	current_comm(thread->ended.comm, thread->hit.in_interrupt);
	thread->ended.type = settings.paths ? RECORD_PATH : RECORD_CALL;
	if (settings.stacks && thread->ended.reason == MEASURED)
		return true;
	if (settings.shows &&
	    (!settings.explains || thread->ended.values[0] >= ONCE(control.shows_from)))
		send_long(thread, offsetof(struct long_record, stack));
	else if (settings.explains || settings.inner_size)
		send_long(thread, offsetof(struct long_record, given));
	else
		send(&thread->ended,
		     settings.paths ? sizeof(thread->ended_path) : sizeof(thread->ended));
	return false;
}
