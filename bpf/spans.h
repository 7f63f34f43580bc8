/*
 * Passes through lines, or from one marker to another. They can overlap without nesting, so they
 * are kept apart from the stack of calls, and take what happened inside them from running totals.
 */
#pragma once

#include "calls.h"

/* Several sites on one instruction run in turn, for one trap. Returns true for the first. */
GLOBAL int count_trap(struct thread *thread, __u64 ip, __u32 site, __u32 trap)
{
	const volatile struct cost *costs = costs_of(trap, trap);

	if (!thread || (ip == thread->trap_ip && site != thread->trap_site))
		return false;
	thread->trap_ip = ip;
	thread->trap_site = site;
	EACH_VALUE (v) {
		thread->values[v].spent += thread->values[v].spending;
		thread->values[v].spending = costs[v].whole >> 1;
	}
	return true;
}

static __always_inline struct owner span_key(const struct site *site, __u64 position)
{
	return (struct owner){ position, bpf_get_current_pid_tgid(), site->target };
}

static __always_inline void delete_span(struct thread *thread, struct owner key)
{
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
	thread->ended.origin.time = frame->values[0].start;
	thread->ended.origin.target = site->target;
	if (frame->counted)
		count_unmeasured(thread, frame->row, REASON_UNWOUND);
	delete_span(thread, key);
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
	thread->spans++;
	thread->span_target = site->target;
	frame->task = thread->stack.owner.address;
	frame->target = site->target;
	frame->trap = site->trap;
	frame->counted = counted;
	if (counted) {
		frame->row = row_for(thread, site->target, NO_ROW);
		count_entry(frame->row);
	}
	EACH_VALUE (v) {
		frame->values[v].nested = thread->values[v].own;
		frame->values[v].probes = thread->values[v].spent + thread->values[v].spending;
	}
	take_reading(thread, true);
	frame->tick = ++thread->tick;
	EACH_VALUE (v)
		frame->values[v].start = thread->values[v].now;
	return true;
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

	if (!thread || !site || !thread->spans)
		return false;
	take_reading(thread, false);
	key = span_key(site, position);
	frame = bpf_map_lookup_elem(&spans, &key);
	if (!frame)
		return false;
	trap = ending == ENDS_AT_ONCE ? TRAPS : site->trap;
	if (frame->counted) {
		EACH_VALUE (v) {
			frame->values[v].nested = thread->values[v].own - frame->values[v].nested;
			frame->values[v].probes = thread->values[v].spent - frame->values[v].probes;
			/* The floor allows for a last instruction, which is a branch. */
			if (ending == ENDS_BEFORE)
				frame->values[v].probes +=
					(settings.instructions | settings.branches) >> v & 1;
		}
		settle(thread, frame, trap);
		wants_stack = count_measured(thread, frame, trap, false);
	}
	delete_span(thread, key);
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

	if (site->flags & SITE_FORGET)
		forget_span(thread, site, position);
	if (site->flags & SITE_CLOSE)
		wants_stack = close_span(thread, site, position, ENDS_BEFORE);
	if (site->flags & SITE_ENTER)
		opened = open_span(thread, site, position);
	if (site->flags & SITE_LEAVE && taken)
		wants_stack = close_span(thread, site, position, opened ? ENDS_AT_ONCE : ENDS_WITH);
	return wants_stack;
}
