/*
 * Passes through lines, or from one marker to another. They can overlap without nesting, so they
 * are kept apart from the stack of calls, and take what happened inside them from running totals.
 */
#pragma once

#include "calls.h"

static __always_inline struct owner span_key(const struct site *site, __u64 position)
{
	return (struct owner){ position, bpf_get_current_pid_tgid(), site->target };
}

static __always_inline void delete_span(struct thread *thread, const struct frame *frame,
					struct owner key)
{
	/* The one that was open before it is the innermost again. */
	if (settings.tree && frame->counted && thread->span_row == frame->row) {
		thread->span_row = frame->outer_span;
		thread->span_depth = frame->outer_depth;
	}
	bpf_map_delete_elem(&spans, &key);
	/* It may be that of an earlier thread with this id. */
	thread->spans -= !!thread->spans;
}

/* Gives up a pass that never came to its end. */
GLOBAL int forget_span(struct thread *thread, const struct site *site, __u64 position)
{
	struct frame *frame;
	struct owner key;

	if (!thread || !site)
		return 0;
	key = span_key(site, position);
	frame = bpf_map_lookup_elem(&spans, &key);
	if (!frame)
		return 0;
	thread->ended.start = frame->values[0].start;
	thread->ended.row = site->target;
	if (frame->counted)
		count_unmeasured(thread, frame->row, REASON_UNWOUND);
	delete_span(thread, frame, key);
	return 0;
}

/* Returns true if it began a pass. */
GLOBAL int open_span(struct thread *thread, const struct site *site, __u64 position)
{
	struct frame *frame;
	struct owner key;
	bool counted;

	if (!thread || !site)
		return false;
	key = span_key(site, position);
	if (bpf_map_lookup_elem(&spans, &key)) {
		if (site->flags & SITE_AGAIN)
			return false;
		forget_span(thread, site, position);
	}
	counted = thread->own || takes_new_call();
	bpf_map_update_elem(&spans, &key, &blank_thread, BPF_ANY);
	frame = bpf_map_lookup_elem(&spans, &key);
	if (!frame) {
		if (counted)
			refuse_call(site->target, REASON_NO_ROOM);
		return false;
	}
	if (!thread->spans++)
		thread->span_row = NO_ROW;
	frame->flags = SITE_SPAN;
	thread->span_target = site->target;
	frame->task = thread->stack.owner.address;
	frame->target = site->target;
	frame->trap = site->trap;
	frame->counted = counted;
	if (counted) {
		frame->parent = row_around(thread, &thread->stack);
		frame->row = row_for(thread, site->target, frame->parent);
		frame->outer_span = thread->span_row;
		frame->outer_depth = thread->span_depth;
		thread->span_row = frame->row;
		thread->span_depth = depth_of(&thread->stack);
		count_entry(frame->row);
	}
	EACH_VALUE (v) {
		frame->values[v].nested = thread->values[v].own;
		frame->values[v].probes = thread->values[v].spent + thread->values[v].spending;
	}
	begin_values(thread, frame);
	return true;
}

/* Turns the running totals that a pass began with into what has happened inside it. */
static __always_inline void take_totals(const struct thread *thread, struct frame *frame)
{
	EACH_VALUE (v) {
		frame->values[v].nested = thread->values[v].own - frame->values[v].nested;
		frame->values[v].probes = thread->values[v].spent - frame->values[v].probes;
	}
}

/* A pass that ends in a tail call lasts until that returns, so it becomes a call on the stack. */
GLOBAL int span_jumps(struct thread *thread, const struct site *site, __u64 position)
{
	struct frame *frame;
	struct stack *stack;
	struct owner key;

	if (!thread || !site)
		return 0;
	stack = &thread->stack;
	key = span_key(site, position);
	frame = bpf_map_lookup_elem(&spans, &key);
	if (!frame)
		return 0;
	drop_left_calls(thread, stack, &no_entry);
	take_totals(thread, frame);
	frame->position = thread->hit.position;
	frame->level = thread->hit.level;
	frame->function = site->goes_to;
	frame->returns_to = thread->hit.returns_to;
	frame->links = links_here(thread, stack);
	if (!frame->counted)
		frame->row = row_around(thread, stack);
	/* The call around it has had these, and gets them back with the frame. */
	EACH_VALUE (v) {
		stack->top.values[v].nested -= frame->values[v].nested;
		stack->top.values[v].probes -= frame->values[v].probes;
	}
	if (frame->links < MAX_CHAIN && push(stack))
		bpf_probe_read_kernel(&stack->top, FRAME_SIZE(settings.values), frame);
	else if (frame->counted)
		count_unmeasured(NULL, frame->row, REASON_NO_ROOM);
	if (depth_of(stack) == 1)
		stack->outermost = thread->hit.position;
	delete_span(thread, frame, key);
	return 0;
}

static __always_inline int count_unbegun(const struct site *site)
{
	struct tally *tally;

	if (site->flags & SITE_PAIRED && counts_here() &&
	    (tally = element(&tallies, site->target * settings.shards * settings.banks)))
		ADD(tally->unbegun, 1);
	return false;
}

enum ending {
	ENDS_BEFORE,  /* the probed instruction */
	ENDS_WITH,    /* it */
	ENDS_AT_ONCE, /* and began with it too */
};

/* Returns true if the pass's record waits for its stack. */
GLOBAL int close_span(struct thread *thread, const struct site *site, __u64 position, __u32 ending)
{
	int wants_stack = false;
	struct frame *frame;
	struct owner key;
	__u32 trap;

	if (!thread || !site)
		return false;
	if (!thread->spans)
		return count_unbegun(site);
	take_reading(thread, false);
	key = span_key(site, position);
	frame = bpf_map_lookup_elem(&spans, &key);
	if (!frame)
		return count_unbegun(site);
	trap = ending == ENDS_AT_ONCE ? TRAPS : site->trap;
	if (frame->counted) {
		take_totals(thread, frame);
		/* The floor allows for a last instruction, which is a branch. */
		if (ending == ENDS_BEFORE)
			EACH_VALUE (v)
				frame->values[v].probes +=
					(settings.instructions | settings.branches) >> v & 1;
		thread->ended.cut_short = ending != ENDS_BEFORE && site->flags & SITE_CUT;
		settle(thread, frame, trap);
		wants_stack = count_measured(thread, frame, trap);
	}
	delete_span(thread, frame, key);
	return wants_stack;
}

/* Markers have no frame to go by, so they pair like brackets. Position 0 holds the depth. */
GLOBAL int change_depth(const struct site *site)
{
	struct frame *counter;
	struct owner key;
	__u32 depth;

	if (!site)
		return 0;
	key = span_key(site, 0);
	if (site->flags & SITE_ENTER)
		bpf_map_update_elem(&spans, &key, &blank_thread, BPF_NOEXIST);
	counter = bpf_map_lookup_elem(&spans, &key);
	if (!counter)
		return MAX_DEPTH;
	if (site->flags & SITE_ENTER)
		return ++counter->position;
	depth = counter->position--;
	if (depth == 1)
		bpf_map_delete_elem(&spans, &key);
	return depth;
}

static __always_inline int act_on_span(struct thread *thread, const struct site *site,
				       __u64 position, int taken)
{
	int opened = false, wants_stack = false;

	begin_trap(thread, &thread->stack, site->trap);
	if (site->flags & SITE_FORGET)
		forget_span(thread, site, position);
	if (site->flags & SITE_CLOSE)
		wants_stack = close_span(thread, site, position, ENDS_BEFORE);
	if (site->flags & SITE_ENTER)
		opened = open_span(thread, site, position);
	if (site->flags & SITE_LEAVE && taken)
		wants_stack = close_span(thread, site, position, opened ? ENDS_AT_ONCE : ENDS_WITH);
	if (settings.tails && site->flags & SITE_TAIL && taken)
		span_jumps(thread, site, position);
	return wants_stack;
}
