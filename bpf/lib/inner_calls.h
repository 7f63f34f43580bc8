/* For trace --tree: keeps the calls inside a target's, and hands them over if that one is wanted.
 */
#pragma once

#include "account.h"

enum {
	RING_CHUNKS = 256,
	WAIT_RINGS = INNER_RINGS / 2, /* a switch can interrupt a handler, so they share no ring */
	INNER_ROW = 1 << 30,	      /* plus its depth, in place of an inner call's row */
};

static __always_inline bool is_inner(const struct frame *frame)
{
	return settings.inner_size && frame->counted && frame->row > INNER_ROW;
}

static __always_inline __u32 inner_row(__u32 around)
{
	return (around < INNER_ROW ? INNER_ROW : around) + 1;
}

static __always_inline __u64 tree_of(const struct stack *stack)
{
	return scramble(stack->owner.address) + stack->owner.process;
}

static __always_inline __u32 *used_of(struct stack *stack, __u64 ring)
{
	/* Or clang would drop the mask that the verifier needs. */
	asm volatile("" : "+r"(ring));
	return &stack->log.used[ring % INNER_RINGS];
}

/* They leave an eighth of the ring buffer to the rows. */
static __always_inline void send_chunk(const struct thread *thread, const struct stack *stack,
				       struct inner_chunk *chunk, __u64 calls)
{
	calls = calls < CHUNK_CALLS ? calls : CHUNK_CALLS;
	/* Or clang would drop the mask that the verifier needs. */
	asm volatile("" : "+r"(calls));
	calls = (calls - 1) % CHUNK_CALLS + 1;
	*chunk = (struct inner_chunk){ RECORD_INNER, tree_of(stack), pid_of(thread), tid_of(thread),
				       calls };
	if (!thread->own && bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) <
				    bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 8 * 7)
		bpf_ringbuf_output(&records, chunk, sizeof(*chunk) + calls * settings.inner_size,
				   BPF_RB_NO_WAKEUP);
}

/* A thread keeps its first, as making one costs as much as recording several calls. */
static __always_inline bool keeps_chunk(const struct thread *thread, struct owner key)
{
	return !key.index && !settings.shows_inner && key.address == thread->stack.owner.address;
}

static __always_inline void forget_kept_chunk(const struct thread *thread)
{
	struct owner key = { thread->stack.owner.address, thread->stack.owner.process };

	bpf_map_delete_elem(&inner_chunks, &key);
}

GLOBAL int empty_ring(const struct thread *thread, struct stack *stack, __u64 ring, int wanted)
{
	struct inner_chunk *chunk;
	struct owner key;
	__u32 used;

	if (!settings.inner_size || !thread || !stack)
		return 0;
	key = stack->owner;
	used = *used_of(stack, ring);
	*used_of(stack, ring) = 0;
	for (__u32 i = 0; i < (settings.holds_inner ? RING_CHUNKS : 1) && i * CHUNK_CALLS < used;
	     i++) {
		key.index = ring * RING_CHUNKS + i;
		if (wanted && (chunk = bpf_map_lookup_elem(&inner_chunks, &key)))
			send_chunk(thread, stack, chunk, used - i * CHUNK_CALLS);
		if (!keeps_chunk(thread, key))
			bpf_map_delete_elem(&inner_chunks, &key);
	}
	return 0;
}

/* To be called before the row of the outermost call is sent. */
GLOBAL int close_log(struct thread *thread, struct stack *stack, int wanted)
{
	if (!settings.inner_size || !thread || !stack)
		return 0;
	thread->tree = stack->log.open ? tree_of(stack) : 0;
	thread->inner_calls = stack->log.calls;
	stack->log.open = false;
	for (__u32 ring = 0; ring < INNER_RINGS; ring++)
		if (stack->log.used[ring])
			empty_ring(thread, stack, ring, wanted);
	return 0;
}

/* Returns the row of a call that counts, and begins now. */
static __always_inline __u32 begin_row(struct thread *thread, struct stack *stack, __u32 target,
				       __u32 around)
{
	__u32 row;

	if (settings.inner_size && around != NO_ROW) {
		stack->log.calls++;
		return inner_row(around);
	}
	row = row_for(thread, target, around);
	count_entry(row);
	if (settings.inner_size) {
		stack->log.calls = 0;
		stack->log.open = true;
	}
	return row;
}

/* A ring that is full overwrites its oldest. Where every tree is wanted, full chunks go at once. */
static __always_inline struct inner_call *
next_inner(const struct thread *thread, struct stack *stack, __u64 first_ring, __u64 ns)
{
	__u64 ring = first_ring + (settings.holds_inner ? tier_of(ns) : 0), slot;
	struct owner key = stack->owner;
	void *chunk, *blank;

	if (!stack->log.open && !thread->own)
		return NULL;
	if (!settings.holds_inner && *used_of(stack, ring) == CHUNK_CALLS)
		empty_ring(thread, stack, ring, true);
	slot = (*used_of(stack, ring))++;
	key.index = ring * RING_CHUNKS + slot / CHUNK_CALLS % RING_CHUNKS;
	chunk = bpf_map_lookup_elem(&inner_chunks, &key);
	if (!chunk && (blank = element(&blank_chunk, 0)) &&
	    !bpf_map_update_elem(&inner_chunks, &key, blank, BPF_NOEXIST))
		chunk = bpf_map_lookup_elem(&inner_chunks, &key);
	return chunk ? chunk + sizeof(struct inner_chunk) + slot % CHUNK_CALLS * settings.inner_size
		     : NULL;
}

/* One that is measured has its values in thread->ended. */
GLOBAL int keep_inner(struct thread *thread, struct stack *stack, const struct frame *frame,
		      __u32 reason)
{
	struct inner_call *call;
	__u64 start, end;

	if (!settings.inner_size || !thread || !stack || !frame)
		return 0;
	start = frame->values[0].start;
	end = thread->values[0].now < start ? start : thread->values[0].now;
	if (!(call = next_inner(thread, stack, 0, end - start)))
		return 0;
	call->start = start;
	call->end = end;
	call->detail = settings.indirect ? frame->destination : 0;
	call->target = frame->target;
	call->valid = reason == MEASURED ? thread->ended.valid : 0;
	call->depth = frame->row - INNER_ROW;
	call->reason = reason;
	call->role = ROLE_INNER;
	call->cut_short = reason == MEASURED && thread->ended.cut_short;
	EACH_VALUE (v)
		call->values[v] = thread->ended.values[v];
	/* A read that fails fills its buffer with zeros. */
	if (settings.shows_inner)
		bpf_probe_read_kernel((void *)call + INNER_CALL_SIZE(settings.values),
				      sizeof(struct given),
				      frame->given ? scratch_given(thread, true) : NULL);
	return 0;
}

/* In line, as working out the result takes all the levels of calls that are left. */
static __always_inline int end_inner(struct thread *thread, struct stack *stack,
				     const struct frame *frame, __u32 reason)
{
	if (settings.keeps_givens && frame->given)
		recall(thread, frame->given, frame->site,
		       reason == MEASURED ? how_it_ended(thread) : RECALL_EXIT | RECALL_BLIND);
	return keep_inner(thread, stack, frame, reason);
}

GLOBAL int keep_wait(const struct thread *thread, struct stack *stack, __u32 role, __u64 start,
		     __u64 ns)
{
	struct inner_call *wait = settings.inner_size && thread && stack && ns
					  ? next_inner(thread, stack, WAIT_RINGS, ns)
					  : NULL;

	if (!thread || !wait)
		return 0;
	wait->start = start;
	wait->end = start + ns;
	wait->detail = thread->schedule.stack_id;
	wait->role = role;
	return 0;
}

static __always_inline void keep_waits(const struct thread *thread, struct stack *stack,
				       __u64 start, struct delays delays)
{
	keep_wait(thread, stack, ROLE_BLOCKED, start, delays.blocked);
	keep_wait(thread, stack, ROLE_WAITING, start + delays.blocked, delays.waiting);
}

/* Counts a call that has a frame and has returned. Returns true if its record waits for its stack.
 */
static __always_inline int count_ended(struct thread *thread, struct stack *stack,
				       struct frame *frame, __u32 trap)
{
	if (is_inner(frame))
		return end_inner(thread, stack, frame, MEASURED);
	if (settings.inner_size)
		close_log(thread, stack, run_goes_on() && is_wanted(&thread->ended));
	return count_measured(thread, frame, trap);
}

/* The same for one that will have no values. */
static __always_inline void count_given_up(struct thread *thread, struct stack *stack,
					   struct frame *frame, __u32 reason, __u32 how)
{
	if (is_inner(frame)) {
		end_inner(thread, stack, frame, reason);
		return;
	}
	if (settings.inner_size) {
		thread->ended.start = frame->values[0].start;
		thread->ended.end = thread->values[0].now;
		thread->ended.reason = reason;
		close_log(thread, stack,
			  run_goes_on() && !(settings.keeps_givens && frame->pending) &&
				  is_wanted(&thread->ended));
	}
	give_up(thread, frame, reason, how);
}
