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

/* A register of the current thread's user code. */
static __always_inline __u64 user_register(__u64 offset)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value),
			      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()) + offset);
	return value;
}

#define USER_REGISTER(name) user_register(offsetof(struct pt_regs, name))

static __always_inline bool reaches_minimum(const struct call_record *call)
{
	return !settings.filter || record_reaches(call, settings.minimum, settings.values);
}

static __always_inline void send_with_stack(void *ctx, const struct thread *thread)
{
	struct stack_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	__u64 start;
	int piece;

	if (!record) {
		ADD(status.lost, 1);
		return;
	}
	bpf_probe_read_kernel(&record->call, sizeof(record->call), &thread->ended);
	record->call.type = RECORD_STACK;
	if (settings.shows)
		bpf_probe_read_kernel(&record->given, sizeof(record->given), scratch_given(true));
	record->kernel_size = 0;
	if (ctx && thread->hit.level >= LEVEL_KERNEL)
		record->kernel_size = bpf_get_stack(ctx, record->kernel, sizeof(record->kernel), 0);
	record->ip = USER_REGISTER(ip);
	record->sp = USER_REGISTER(sp);
	record->fp = USER_REGISTER(fp);
	record->lr = RETURN_ADDRESS_SIZE ? 0 : user_register(offsetof(struct pt_regs, fp) + 8);
	/* In aligned pieces, as a read that runs off the end of the stack gives nothing. */
	start = record->sp & -STACK_PIECE;
	for (piece = 0; piece < STACK_PIECES; piece++)
		if (bpf_probe_read_user(&record->user[piece * STACK_PIECE], STACK_PIECE,
					(void *)start + piece * STACK_PIECE))
			break;
	record->user_size = piece * STACK_PIECE;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

GLOBAL int send_with_user_stack(const struct thread *thread)
{
	if (thread)
		send_with_stack(NULL, thread);
	return 0;
}

static __always_inline void send_with_given(const struct thread *thread)
{
	struct given_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);

	if (!record) {
		ADD(status.lost, 1);
		return;
	}
	bpf_probe_read_kernel(&record->call, sizeof(record->call), &thread->ended);
	bpf_probe_read_kernel(&record->given, sizeof(record->given),
			      scratch_given(thread->found.at_end));
	record->call.type = RECORD_GIVEN;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* Sends thread->ended. Returns true if it waits for its stack, which takes the probe's context. */
GLOBAL int trace_call(struct thread *thread)
{
	if (!thread || thread->own || !reaches_minimum(&thread->ended))
		return false;
	thread->ended.pid = thread->pid;
	thread->ended.tid = thread->tid;
	thread->ended.cpu = bpf_get_smp_processor_id();
	bpf_get_current_comm(thread->ended.comm, sizeof(thread->ended.comm));
	thread->ended.type = settings.paths ? RECORD_PATH : RECORD_CALL;
	if (settings.stacks && thread->ended.reason == MEASURED)
		return true;
	if (settings.shows)
		send_with_given(thread);
	else
		send(&thread->ended,
		     settings.paths ? sizeof(thread->ended_path) : sizeof(thread->ended));
	return false;
}
