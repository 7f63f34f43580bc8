/* The open calls of a thread or goroutine. */
#pragma once

#include "inner_calls.h"
#include "threads.h"

/* Its square is MAX_DEPTH: two short loops are quicker to verify than one long one. */
enum {
	DROP_BATCH = 64
};

/* For dropping only the calls that the stack pointer has passed. */
static struct site no_entry;

static __always_inline __u32 depth_of(const struct stack *stack)
{
	return stack->owner.index;
}

/* Linux 6.1 takes no key or value for a map that came as a global function's argument. */
static __always_inline bool store(void *map, struct owner key, const struct frame *frame)
{
	struct frame *place;

	if (bpf_map_update_elem(map, &key, &blank_thread, BPF_ANY))
		return false;
	place = bpf_map_lookup_elem(map, &key);
	return place && !bpf_probe_read_kernel(place, FRAME_SIZE(settings.values), frame);
}

/* Pushes the innermost frame into `frames`, so that a new call can take its place. */
static __always_inline bool push(struct stack *stack)
{
	if (depth_of(stack) && !store(&frames, stack->owner, &stack->top))
		return false;
	stack->owner.index++;
	return true;
}

static __always_inline void count_open(const struct frame *frame, __s64 change)
{
	struct window *window = settings.budget ? element(&windows, frame->target) : NULL;

	if (window && window->number == frame->window)
		ADD(window->open, change);
}

/* The caller inherits what the top's `nested` and `probes` hold. */
GLOBAL int pop(struct stack *stack)
{
	struct frame *caller;
	struct owner key;

	if (!stack)
		return 0;
	if (stack->top.counted)
		count_open(&stack->top, -1);
	if (!--stack->owner.index)
		return 0;
	key = stack->owner;
	caller = bpf_map_lookup_elem(&frames, &key);
	if (!caller) {
		stack->owner.index = 0;
		return 0;
	}
	EACH_VALUE (v) {
		caller->values[v].nested += stack->top.values[v].nested;
		caller->values[v].probes += stack->top.values[v].probes;
	}
	bpf_probe_read_kernel(&stack->top, FRAME_SIZE(settings.values), caller);
	bpf_map_delete_elem(&frames, &key);
	return 0;
}

/* Most calls are outermost, and need none of that. */
static __always_inline void pop_any(struct stack *stack)
{
	if (settings.budget || depth_of(stack) > 1)
		pop(stack);
	else
		stack->owner.index = 0;
}

static __always_inline struct owner parking_key(const struct stack *stack, __u64 position,
						__u32 function)
{
	return (struct owner){ position, stack->owner.process, function };
}

/* Whether an entry at the top call's position is where that call's tail call leads. */
static __always_inline bool is_jumped_to(const struct frame *top, const struct hit *hit,
					 const struct site *site)
{
	/* If the entry is a jump itself, another target's site there may have sent the call on. */
	return top->returns_to == hit->returns_to &&
	       (top->function == site->function ||
		(hit->shared && !(top->function & FUNCTION_IN_CHAIN)));
}

/*
 * Whether the top call has been left, given where the thread is now. A call at the very position
 * of a new one has been, unless this is its tail call.
 */
static __always_inline bool is_left(const struct frame *top, const struct hit *hit,
				    const struct site *site)
{
	if (top->level != hit->level)
		return top->level > hit->level;
	if (top->position != hit->position)
		return top->position < hit->position;
	if (!(site->flags & SITE_ENTER) || top->again)
		return false;
	if (settings.tails && top->returns_to)
		return !is_jumped_to(top, hit, site);
	if (!(top->flags & SITE_HIJACKED))
		return true;
	return top->target == site->target &&
	       !(site->flags & ~top->flags & (SITE_PART | SITE_ENDS));
}

/* Whether the call's probes have been off since it began. */
static __always_inline bool is_cut_off(const struct frame *frame)
{
	const struct window *window = settings.budget ? element(&windows, frame->target) : NULL;

	return window && window->number != frame->window;
}

/* Whether the probes have come off the function that a tail call has led it to. */
static __always_inline bool is_abandoned(const struct frame *frame)
{
	const struct site *jump =
		settings.tails && frame->returns_to ? element(&sites, frame->jump) : NULL;

	return jump && jump->flags & SITE_CUT;
}

/* Drops the top call if it has been left, or in any case if there is no site. */
GLOBAL int drop_one(struct thread *thread, struct stack *stack, const struct site *site)
{
	struct frame *top;
	bool cut_off;

	if (!thread || !stack || !depth_of(stack))
		return false;
	top = &stack->top;
	cut_off = !thread->own && is_cut_off(top);
	if (site && !cut_off && !is_left(top, &thread->hit, site))
		return false;
	if (top->counted && !thread->own) {
		/* It may only be asleep on another fiber's stack. */
		bool parks = site && !cut_off && !(top->flags & (SITE_KERNEL | SITE_GO)) &&
			     top->position != thread->hit.position && !is_inner(top) &&
			     !(settings.keeps_givens && top->pending);

		if (!top->revived)
			count_given_up(thread, stack, top,
				       cut_off || is_abandoned(top)	  ? REASON_CUT_OFF
				       : top->flags & SITE_KERNEL && site ? REASON_MISSED
									  : REASON_UNWOUND,
				       parks * RECALL_KEEP);
		if (parks)
			store(&parked, parking_key(stack, top->position, top->function), top);
	}
	pop(stack);
	return true;
}

GLOBAL int drop_batch(struct thread *thread, struct stack *stack, const struct site *site)
{
	for (int i = 0; i < DROP_BATCH; i++)
		if (!drop_one(thread, stack, site))
			return false;
	return true;
}

GLOBAL int drop_left_calls(struct thread *thread, struct stack *stack, const struct site *site)
{
	for (int i = 0; i < MAX_DEPTH / DROP_BATCH; i++)
		if (!drop_batch(thread, stack, site))
			break;
	return 0;
}

/* Puts back a call that was given up for unwound, and turns out to have been on another fiber. */
GLOBAL int revive(const struct thread *thread, struct stack *stack, __u32 function)
{
	struct frame *frame;
	struct owner key;

	if (!thread || !stack)
		return false;
	key = parking_key(stack, thread->hit.position, function);
	frame = bpf_map_lookup_elem(&parked, &key);
	if (!frame || (frame->returns_to && frame->returns_to != thread->hit.returns_to) ||
	    !push(stack))
		return false;
	bpf_probe_read_kernel(&stack->top, FRAME_SIZE(settings.values), frame);
	bpf_map_delete_elem(&parked, &key);
	/* The thread has worked for other fibers meanwhile, so only the time is this call's. */
	stack->top.task = 0;
	stack->top.revived = true;
	return true;
}
