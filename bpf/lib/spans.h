/*
 * Passes through lines, or from one marker to another. They can overlap without nesting, so they
 * are kept apart from the stack of calls, and take what happened inside them from running totals.
 */
#pragma once

#include "calls.h"

static __always_inline bool is_keyed(const struct site *site)
{
	return settings.formulas && site->frame == FRAME_BY_KEY;
}

/* Idle tasks all have one id. A key of the kernel's is the same in every process. */
static __always_inline struct owner span_key(const struct site *site, __u64 position)
{
	if (is_keyed(site) && site->flags & SITE_KERNEL)
		return (struct owner){ position, 0, site->target };
	__u64 ids = bpf_get_current_pid_tgid();

	if (is_keyed(site))
		return (struct owner){ position, ids >> 32, site->target };
	return (struct owner){ position, ids ?: ~bpf_get_smp_processor_id(), site->target };
}

static __always_inline void delete_span(struct thread *thread, const struct frame *frame,
					struct owner key)
{
	/* The one that was open before it is the innermost again. */
	if (settings.tree && frame->counted && thread->span_row == frame->row) {
		thread->span_row = frame->outer_span;
		thread->span_depth = frame->outer_depth;
	}
	/* It may be that of an earlier thread with this id. */
	thread->spans -= thread->spans && frame->level != LEVEL_ANY;
	bpf_map_delete_elem(&spans, &key);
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
	thread->found_at_entry = thread->found;
	if (frame->counted)
		count_given_up(thread, &thread->stack, frame,
			       is_keyed(site) ? REASON_NO_END : REASON_UNWOUND, 0);
	thread->found = thread->found_at_entry;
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
	if (is_keyed(site) && !thread->found.has_key) {
		count_left_out(VERDICT_UNDECIDED);
		return false;
	}
	key = span_key(site, position);
	if (site->flags & SITE_AGAIN && bpf_map_lookup_elem(&spans, &key))
		return false;
	if (bpf_map_update_elem(&spans, &key, &blank_thread, BPF_NOEXIST)) {
		forget_span(thread, site, position);
		bpf_map_update_elem(&spans, &key, &blank_thread, BPF_ANY);
	}
	counted = thread->own ||
		  (is_only_inside(thread, &thread->stack, site)
			   ? row_around(thread, &thread->stack) != NO_ROW && run_goes_on()
			   : takes_new_call(thread));
	frame = bpf_map_lookup_elem(&spans, &key);
	if (!frame) {
		if (counted)
			refuse_call(site->target, REASON_NO_ROOM);
		return false;
	}
	if (is_keyed(site))
		frame->level = LEVEL_ANY;
	else if (!thread->spans++)
		thread->span_row = NO_ROW;
	/* What follows the first of two functions can be anywhere on the stack. */
	if (settings.explains && thread->spans == 1)
		thread->schedule.span_limit = site->flags & (SITE_BOUNDS | SITE_KERNEL)
						      ? ~0ULL
						      : thread->hit.position + 1;
	frame->flags = SITE_SPAN | (site->flags & SITE_CALLEE);
	frame->site = thread->hit.site;
	thread->span_target = site->target;
	frame->task = thread->stack.owner.address;
	frame->target = site->target;
	frame->trap = site->trap;
	frame->counted = counted;
	if (counted) {
		frame->parent = row_around(thread, &thread->stack);
		frame->row = begin_row(thread, &thread->stack, site->target, frame->parent);
		frame->outer_span = thread->span_row;
		frame->outer_depth = thread->span_depth;
		thread->span_row = frame->row;
		thread->span_depth = depth_of(&thread->stack);
	}
	EACH_VALUE (v) {
		frame->values[v].nested = thread->values[v].own;
		frame->values[v].probes = thread->values[v].spent + thread->values[v].spending;
	}
	begin_findings(thread, frame, counted);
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
	if (settings.formulas && frame->level == LEVEL_ANY) {
		frame->values[0].nested = 0;
		if (frame->task != thread->stack.owner.address)
			frame->values[0].probes = 0;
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
	if (push(stack))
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
	struct row_counts *row_counts;

	/* Such an end is seen in all processes, and most have been left out on purpose. */
	if (is_keyed(site) && site->trap == TRAP_TRACEPOINT &&
	    (settings.members_only || settings.one_cgroup || settings.some_cpus))
		return false;
	if (site->flags & (SITE_PAIRED | SITE_ENDS) && !(site->flags & SITE_CALLEE) &&
	    counts_here() &&
	    (row_counts = element(&counts_by_row, site->target * settings.shards * settings.banks)))
		ADD(row_counts->unbegun, 1);
	return false;
}

enum ending {
	ENDS_BEFORE,  /* the probed instruction */
	ENDS_WITH,    /* it */
	ENDS_AT_ONCE, /* and began with it too */
};

/* The expressions may be of its end's values, and not of those that it began with. */
static __always_inline bool pass_counts(struct thread *thread, const struct site *site,
					struct frame *frame)
{
	__u64 id = frame->given;

	if (!settings.formulas || !(site->flags & (SITE_PAIRED | SITE_ENDS)) ||
	    !thread->found.decides)
		return counts_in_the_end(thread, frame);
	bpf_map_delete_elem(&givens, &id);
	return judge_end(thread, frame);
}

/* Returns true if the pass's record waits for its stack. */
GLOBAL int close_span(struct thread *thread, const struct site *site, __u64 position, __u32 ending,
		      __u32 trap)
{
	int wants_stack = false;
	struct frame *frame;
	struct owner key;

	if (!thread || !site)
		return false;
	if (is_keyed(site) ? !thread->found.has_key : !thread->spans)
		return count_unbegun(site);
	/* The return of a function has just been read. */
	if (!(site->flags & SITE_ENDS)) {
		take_reading(thread, false);
		thread->ended.cut_short = ending != ENDS_BEFORE && site->flags & SITE_CUT;
	}
	key = span_key(site, position);
	frame = bpf_map_lookup_elem(&spans, &key);
	if (!frame)
		return count_unbegun(site);
	trap = ending == ENDS_AT_ONCE ? TRAPS : trap;
	if (frame->counted && (is_inner(frame) || pass_counts(thread, site, frame))) {
		take_totals(thread, frame);
		/* The floor allows for a last instruction, which is a branch. */
		if (ending == ENDS_BEFORE)
			EACH_VALUE (v)
				frame->values[v].probes +=
					(settings.instructions | settings.branches) >> v & 1;
		settle(thread, frame, trap);
		wants_stack = count_ended(thread, &thread->stack, frame, trap);
	} else if (settings.inner_size && frame->counted) {
		close_log(thread, &thread->stack, false);
	}
	delete_span(thread, frame, key);
	return wants_stack;
}

/* Markers have no frame to go by, so they pair like brackets. Position 0 holds the depth. */
GLOBAL int change_depth(const struct site *site, int opens)
{
	struct frame *counter;
	struct owner key;
	__u32 depth;

	if (!site)
		return 0;
	key = span_key(site, 0);
	if (opens)
		bpf_map_update_elem(&spans, &key, &blank_thread, BPF_NOEXIST);
	counter = bpf_map_lookup_elem(&spans, &key);
	if (!counter)
		return MAX_DEPTH;
	if (opens)
		return ++counter->position;
	depth = counter->position--;
	if (depth == 1)
		bpf_map_delete_elem(&spans, &key);
	return depth;
}

/* What tells the passes of two markers, or of two functions, apart. */
static __always_inline __u64 pair_position(const struct thread *thread, const struct site *site,
					   bool opens)
{
	return is_keyed(site) ? thread->found.key : change_depth(site, opens);
}

static __always_inline int act_on_span(struct thread *thread, const struct site *site,
				       __u64 position, int taken)
{
	int opened = false, wants_stack = false;

	begin_trap(thread, &thread->stack, site->trap);
	if (site->flags & SITE_FORGET)
		forget_span(thread, site, position);
	if (site->flags & SITE_CLOSE)
		wants_stack = close_span(thread, site, position, ENDS_BEFORE, site->trap);
	if (site->flags & SITE_ENTER && (taken || !(site->flags & SITE_ON_EDGE)))
		opened = open_span(thread, site, position);
	if (site->flags & SITE_LEAVE && taken)
		wants_stack = close_span(thread, site, position, opened ? ENDS_AT_ONCE : ENDS_WITH,
					 site->trap);
	if (settings.tails && site->flags & SITE_TAIL && taken)
		span_jumps(thread, site, position);
	return wants_stack;
}
