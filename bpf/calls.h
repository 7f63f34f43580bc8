/* The handlers that every kind of probe shares. */
#pragma once

#include "readings.h"
#include "stack.h"
#include "threads.h"

enum {
	MAX_URETPROBE_DEPTH = 64
};

/* A probe inside the top call that did not end it. */
GLOBAL int charge_hit(struct stack *stack, __u32 trap)
{
	const volatile struct cost *costs = costs_of(trap, trap);

	if (!stack || !depth_of(stack))
		return 0;
	EACH_VALUE (v)
		stack->top.values[v].probes += costs[v].whole >> 1;
	return 0;
}

static __always_inline bool is_top(const struct thread *thread, const struct stack *stack,
				   const struct site *site)
{
	return depth_of(stack) && stack->top.target == site->target &&
	       stack->top.position == thread->hit.position &&
	       (!settings.budget || stack->top.window == thread->hit.window);
}

/* The row of the innermost call that counts. */
static __always_inline __u32 row_around(const struct stack *stack)
{
	return settings.tree && depth_of(stack) ? stack->top.row : NO_ROW;
}

/* An interrupt that lands in a call is none of its callees. */
static __always_inline bool is_under_root(const struct thread *thread, const struct stack *stack)
{
	return row_around(stack) != NO_ROW &&
	       (thread->hit.level != LEVEL_INTERRUPT || stack->top.level == LEVEL_INTERRUPT);
}

static __always_inline bool takes_new_call(void)
{
	return counts_here() && (!settings.skip || fetch_add(&status.begun, 1) >= settings.skip);
}

static __always_inline bool is_new_call(const struct thread *thread, const struct stack *stack,
					const struct site *site)
{
	if (thread->own)
		return true;
	/* A function's head goes on into its .part clone. */
	if (depth_of(stack) && stack->top.target == site->target &&
	    site->flags & ~stack->top.flags & SITE_PART)
		return false;
	if (settings.budget && thread->hit.muted)
		return false;
	return settings.tree && site->flags & SITE_CALLEE ? run_goes_on() : takes_new_call();
}

static __always_inline bool is_too_deep(const struct stack *stack, const struct site *site)
{
	if ((site->flags & (SITE_HIJACKED | SITE_KERNEL)) == SITE_HIJACKED &&
	    ((struct task_struct *)bpf_get_current_task_btf())->utask->depth >= MAX_URETPROBE_DEPTH)
		return true;
	return depth_of(stack) >= MAX_DEPTH;
}

/* Calls that do not count get a frame too, so that their exits are never paired wrongly. */
GLOBAL int open_call(struct thread *thread, struct stack *stack, const struct site *site,
		     int counted)
{
	struct frame *frame;
	bool too_deep;
	__u32 row;

	if (!thread || !stack || !site)
		return false;
	row = row_around(stack);
	if (counted) {
		row = row_for(thread, site->target, row);
		count_entry(row);
	}
	too_deep = is_too_deep(stack, site);
	if (too_deep || !push(stack)) {
		if (!counted)
			return false;
		thread->ended.origin.time = bpf_ktime_get_ns();
		thread->ended.origin.target = site->target;
		thread->ended.steps = 0;
		count_unmeasured(thread, row, too_deep ? REASON_TOO_DEEP : REASON_NO_ROOM);
		return false;
	}
	if (depth_of(stack) == 1)
		stack->outermost = thread->hit.position;
	frame = &stack->top;
	frame->position = thread->hit.position;
	frame->level = thread->hit.level;
	frame->task = thread->stack.owner.address;
	frame->target = site->target;
	frame->flags = site->flags;
	frame->trap = site->trap;
	frame->passed = site->passed;
	frame->row = row;
	frame->counted = counted;
	frame->again = false;
	frame->window = thread->hit.window;
	if (counted)
		count_open(frame, 1);
	frame->steps = 0;
	take_reading(thread, true);
	frame->tick = ++thread->tick;
	EACH_VALUE (v) {
		frame->values[v].start = thread->values[v].now;
		frame->values[v].nested = 0;
		frame->values[v].probes = 0;
	}
	return true;
}

/* Returns true if it opened a frame. */
GLOBAL int enter(struct thread *thread, struct stack *stack, const struct site *site)
{
	if (!thread || !stack || !site)
		return false;
	if (depth_of(stack))
		drop_left_calls(thread, stack, site);
	if (is_top(thread, stack, site) && stack->top.again) {
		stack->top.again = false;
		stack->top.flags |= site->flags & SITE_PART;
		charge_hit(stack, site->trap);
		return false;
	}
	if (settings.tree && site->flags & SITE_CALLEE && !is_under_root(thread, stack)) {
		charge_hit(stack, site->trap);
		return false;
	}
	return open_call(thread, stack, site, is_new_call(thread, stack, site));
}

/* Ends a call that was given up for unwound, and turns out to have been on another fiber. */
GLOBAL int leave_parked(struct thread *thread, struct stack *stack, const struct site *site)
{
	struct frame *frame;
	struct owner key;
	int wants_stack;

	if (!thread || !stack || !site || site->flags & (SITE_KERNEL | SITE_GO))
		return false;
	key = parking_key(stack, thread->hit.position, site->target);
	frame = bpf_map_lookup_elem(&parked, &key);
	if (!frame || !push(stack))
		return false;
	bpf_probe_read_kernel(&stack->top, FRAME_SIZE(settings.values), frame);
	bpf_map_delete_elem(&parked, &key);
	/* The thread has worked for other fibers meanwhile, so only the time is this call's. */
	stack->top.task = 0;
	settle(thread, &stack->top, site->trap);
	wants_stack = count_measured(thread, &stack->top, site->trap, true);
	EACH_VALUE (v)
		stack->top.values[v].nested = stack->top.values[v].probes = 0;
	pop(stack);
	return wants_stack;
}

/* Returns true if the call's record waits for its stack. */
GLOBAL int leave(struct thread *thread, struct stack *stack, const struct site *site, int at_entry)
{
	const volatile struct cost *costs;
	int wants_stack = false;
	struct frame *frame;
	__u32 trap;

	if (!thread || !stack || !site)
		return false;
	take_reading(thread, false);
	if (!is_top(thread, stack, site)) {
		drop_left_calls(thread, stack, site);
		if (!is_top(thread, stack, site))
			return leave_parked(thread, stack, site);
	}
	frame = &stack->top;
	trap = at_entry ? TRAPS : site->trap;
	if (frame->counted) {
		settle(thread, frame, trap);
		wants_stack = count_measured(thread, frame, trap, false);
		EACH_VALUE (v) {
			if (settings.spans)
				thread->values[v].own +=
					thread->ended.values[v] - frame->values[v].nested;
			frame->values[v].nested = thread->ended.values[v];
		}
	}
	costs = costs_of(frame->trap, site->trap);
	EACH_VALUE (v)
		frame->values[v].probes += costs[v].whole >> (at_entry & 1);
	pop(stack);
	return wants_stack;
}

/* Makes the current thread's state, if its calls are wanted. Goroutines arrive in mid-call. */
GLOBAL int adopt_thread(const struct site *site)
{
	struct origin who = {};

	if (!site || site->flags & (SITE_CALIBRATION | SITE_CALLEE) || !identify(&who))
		return false;
	if (new_thread(bpf_get_current_task(), who.pid, who.tid))
		return true;
	if (site->flags & SITE_ENTER && counts_here())
		refuse_call(site->target, REASON_NO_ROOM);
	return false;
}

static __always_inline void note_window(struct thread *thread, const struct site *site)
{
	struct window *window = element(&windows, site->target);

	if (!window)
		return;
	ADD(window->hits, 1);
	thread->hit.muted = ONCE(window->muted);
	thread->hit.window = ONCE(window->number);
}

/* Returns the current thread, for release_thread(), if this hit is to be handled. */
static __always_inline struct thread *claim_thread(const struct site *site)
{
	struct thread *thread = thread_of(bpf_get_current_task());

	if (!thread && adopt_thread(site))
		thread = thread_of(bpf_get_current_task());
	if (!thread || thread->own != !!(site->flags & SITE_CALIBRATION))
		return NULL;
	/* An interrupt, or a helper, has run into a probe in the middle of a handler. */
	if (ONCE(thread->busy)) {
		if ((site->flags & (SITE_ENTER | SITE_CALLEE)) == SITE_ENTER && counts_here())
			refuse_call(site->target, REASON_MISSED);
		return NULL;
	}
	ONCE(thread->busy) = true;
	if (settings.budget)
		note_window(thread, site);
	return thread;
}

static __always_inline int release_thread(void *ctx, struct thread *thread, int wants_stack)
{
	if (settings.stacks && wants_stack)
		send_with_stack(ctx, thread);
	ONCE(thread->busy) = false;
	return 0;
}
