/* The handlers that every kind of probe shares. */
#pragma once

#include "readings.h"
#include "threads.h"
#include "traps.h"

enum {
	MAX_URETPROBE_DEPTH = 64,
	ABOVE_ENTRY = 4, /* an indirect call's position is between its callee's and its caller's */
	LONGEST_PROLOGUE = 255,
};

static __always_inline bool is_at_top(const struct thread *thread, const struct stack *stack)
{
	return depth_of(stack) && stack->top.position == thread->hit.position;
}

/* Whether the top call is running in the site's function. */
static __always_inline bool is_top(const struct thread *thread, const struct stack *stack,
				   const struct site *site)
{
	const struct frame *top = &stack->top;

	return is_at_top(thread, stack) && top->function == site->function && !is_cut_off(top) &&
	       (!settings.tails || !top->returns_to || top->returns_to == thread->hit.returns_to);
}

/* The `links` of a call that begins here. A return probe ends a call by itself. */
static __always_inline __u32 links_here(const struct thread *thread, const struct stack *stack)
{
	return settings.tails && is_at_top(thread, stack) && !(stack->top.flags & SITE_HIJACKED)
		       ? stack->top.links + 1
		       : 0;
}

/* The row of the innermost call or span that counts. */
static __always_inline __u32 row_around(const struct thread *thread, const struct stack *stack)
{
	if (settings.tree && settings.spans && thread->spans && thread->span_row != NO_ROW &&
	    thread->span_depth == depth_of(stack))
		return thread->span_row;
	return settings.tree && depth_of(stack) ? stack->top.row : NO_ROW;
}

/* An interrupt that lands in a call is none of its callees. */
static __always_inline bool is_under_root(const struct thread *thread, const struct stack *stack,
					  const struct site *site)
{
	if (depth_of(stack) && stack->top.flags & SITE_LEAF && stack->top.target != site->target)
		return false;
	return row_around(thread, stack) != NO_ROW &&
	       (thread->hit.level != LEVEL_INTERRUPT || stack->top.level == LEVEL_INTERRUPT);
}

static __always_inline bool takes_new_call(const struct thread *thread)
{
	if ((settings.members_only || settings.one_cgroup) && thread->hit.in_interrupt) {
		ADD(status.in_interrupts, counts_here());
		return false;
	}
	if (counts_here())
		return is_admitted(thread) && is_past_skip(&status.calls, settings.skip, fetch_add);
	if (settings.members_only && (settings.some_cpus || settings.one_cgroup) &&
	    ONCE(control.counting))
		ADD(status.elsewhere, 1);
	return false;
}

/* Whether no filter applies to a call. A trace's tree has all calls, also those of targets. */
static __always_inline bool is_only_inside(const struct thread *thread, const struct stack *stack,
					   const struct site *site)
{
	return settings.tree && (site->flags & SITE_CALLEE ||
				 (settings.inner_size && row_around(thread, stack) != NO_ROW));
}

/* Whether a function's head goes on into its .part clone. */
static __always_inline bool goes_on(const struct stack *stack, const struct site *site)
{
	return depth_of(stack) && stack->top.target == site->target &&
	       (site->flags & ~stack->top.flags & (SITE_PART | SITE_ENDS)) == SITE_PART;
}

static __always_inline bool is_new_call(const struct thread *thread, const struct stack *stack,
					const struct site *site)
{
	if (thread->own)
		return true;
	if (goes_on(stack, site) || (settings.bounds && site->flags & SITE_BOUNDS))
		return false;
	if (settings.budget && thread->hit.muted)
		return false;
	return is_only_inside(thread, stack, site) ? run_goes_on() : takes_new_call(thread);
}

static __always_inline bool is_too_deep(const struct stack *stack, const struct site *site)
{
	if ((site->flags & (SITE_HIJACKED | SITE_KERNEL)) == SITE_HIJACKED &&
	    ((struct task_struct *)bpf_get_current_task_btf())->utask->depth >= MAX_URETPROBE_DEPTH)
		return true;
	return depth_of(stack) >= MAX_DEPTH;
}

/* A destination stops being a leaf once the loader has probed its callees. Returns the flags. */
GLOBAL int note_leaf(const struct thread *thread, __u32 row, __u32 flags)
{
	struct row_label *label = label_of(row);
	struct destination key = {};

	if (!thread || !label)
		return flags;
	key = (struct destination){ thread->hit.way, 0, label->key.pid };
	if (flags & SITE_INDIRECT && bpf_map_lookup_elem(&destinations, &key))
		return flags & ~SITE_LEAF;
	if (!label->blind)
		label->blind = true;
	return flags;
}

/* Calls that do not count get a frame too, so that their exits are never paired wrongly. */
static __always_inline int open_call(struct thread *thread, struct stack *stack,
				     const struct site *site, int counted)
{
	struct frame *frame;
	__u32 row, links, flags = site->flags;
	bool too_deep;

	if (settings.bounds && goes_on(stack, site))
		flags &= ~SITE_BOUNDS;
	row = row_around(thread, stack);
	if (counted) {
		row = begin_row(thread, stack, site->target, row);
		/* The loader learns of destinations by their rows, which inner calls do not have.
		 */
		if (settings.indirect && flags & SITE_LEAF)
			flags = note_leaf(thread,
					  settings.inner_size && flags & SITE_INDIRECT
						  ? row_for(thread, site->target, NO_ROW)
						  : row,
					  flags);
	}
	links = links_here(thread, stack);
	too_deep = is_too_deep(stack, site);
	if (links && !too_deep)
		stack->top.function = FUNCTION_IN_CHAIN | (links - 1);
	if (too_deep || !push(stack)) {
		if (!counted || (settings.inner_size && row > INNER_ROW))
			return false;
		if (settings.inner_size)
			close_log(thread, stack, false);
		thread->ended.start = thread->ended.end = bpf_ktime_get_ns();
		thread->tree = 0;
		thread->ended.row = site->target;
		thread->ended_path.steps = 0;
		count_unmeasured(thread, row, too_deep ? REASON_TOO_DEEP : REASON_NO_ROOM);
		return false;
	}
	if (depth_of(stack) == 1)
		stack->outermost = settings.explains && thread->hit.level >= LEVEL_KERNEL
					   ? thread->hit.returns_to ?: STACK_OF_KERNEL
					   : thread->hit.position;
	frame = &stack->top;
	frame->position = thread->hit.position;
	frame->level = thread->hit.level;
	frame->task = thread->stack.owner.address;
	frame->target = site->target;
	frame->function = site->function;
	if (settings.tails) {
		frame->returns_to = 0;
		frame->links = links;
	}
	if (settings.indirect)
		frame->destination = thread->hit.way;
	frame->flags = flags;
	frame->site = thread->hit.site;
	frame->trap = site->trap;
	frame->passed = site->passed;
	frame->row = row;
	frame->counted = counted;
	frame->again = frame->revived = false;
	if (settings.budget)
		frame->window = thread->hit.window;
	if (counted)
		count_open(frame, 1);
	if (settings.paths)
		frame->steps = 0;
	stack->unpaid = 0;
	if (settings.tree)
		thread->hit.found = true;
	begin_findings(thread, frame, counted || flags & (SITE_BEGINS_LATE | SITE_ENDS));
	begin_values(thread, frame);
	EACH_VALUE (v)
		frame->values[v].nested = frame->values[v].probes = 0;
	return true;
}

static __always_inline void drop_before_entry(struct thread *thread, struct stack *stack,
					      const struct site *site)
{
	if (settings.keeps_givens)
		thread->found_at_entry = thread->found;
	drop_left_calls(thread, stack, site);
	if (settings.keeps_givens)
		thread->found = thread->found_at_entry;
}

/* If the function that an indirect call has reached has probes of its own, those measure it. */
static __always_inline void take_over_indirect(const struct thread *thread, struct stack *stack,
					       const struct site *site)
{
	struct frame *top = &stack->top;

	if (!depth_of(stack) || (top->flags & ~site->flags & SITE_INDIRECT) == 0 ||
	    top->position - thread->hit.position > ABOVE_ENTRY ||
	    thread->hit.ip - top->destination > LONGEST_PROLOGUE ||
	    (top->destination & IN_PAGE) != site->entry)
		return;
	if (is_inner(top))
		stack->log.calls--;
	else if (top->counted)
		change_entered(top->row, -1);
	stack->unpaid = top->trap + 1;
	pay_for_trap(stack);
	pop(stack);
}

/* Returns true if it opened a frame. */
GLOBAL int enter(struct thread *thread, struct stack *stack, const struct site *site)
{
	if (!thread || !stack || !site)
		return false;
	/* Under a call that never ends, calibration calls cost what nested ones do. */
	if (thread->own) {
		stack->owner.index = !ONCE(control.outermost);
		stack->top.position = ~0ULL;
		stack->top.level = LEVEL_USER;
	}
	if (depth_of(stack))
		drop_before_entry(thread, stack, site);
	if (settings.indirect)
		take_over_indirect(thread, stack, site);
	if (is_top(thread, stack, site) && stack->top.again) {
		stack->top.again = false;
		stack->top.flags |= site->flags & SITE_PART;
		return false;
	}
	if (settings.tree && site->flags & SITE_CALLEE && !is_under_root(thread, stack, site))
		return false;
	return open_call(thread, stack, site, is_new_call(thread, stack, site));
}

/* Brings the call that an exit belongs to on top. Returns false if there is none. */
static __always_inline bool find_call(struct thread *thread, struct stack *stack,
				      const struct site *site)
{
	if (!is_top(thread, stack, site)) {
		drop_left_calls(thread, stack, site);
		if (!is_top(thread, stack, site))
			return !(site->flags & (SITE_KERNEL | SITE_GO)) &&
			       revive(thread, stack, site->function);
	}
	/* One with a return probe passes the sites that are there for other calls. */
	return !settings.tails || site->flags & SITE_KERNEL || site->trap == TRAP_URETPROBE ||
	       !(stack->top.flags & SITE_HIJACKED);
}

/* What the top call's own two traps cost its callers. It can share either with another call. */
static __always_inline __s64 pair_cost(const struct frame *frame, __u32 exit, int at_entry, __u32 v)
{
	bool own_entry = !at_entry && !(settings.spans && frame->flags & SITE_SPAN);

	if ((settings.tails && frame->links) ||
	    (settings.indirect && !(~frame->flags & (SITE_INDIRECT | SITE_HIJACKED))))
		return own_entry * trap_cost(frame->trap, v);
	return own_entry ? costs_of(frame->trap, exit)[v].whole : trap_cost(exit, v);
}

GLOBAL int hand_up(struct thread *thread, struct frame *frame, __u32 exit, int at_entry)
{
	struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());

	if (!thread || !frame)
		return 0;
	if (cpu && frame->counted && !thread->own)
		cpu->nested[frame->trap % TRAP_SLOTS][exit % TRAP_SLOTS]++;
	EACH_VALUE (v)
		frame->values[v].probes += pair_cost(frame, exit, at_entry, v);
	if (frame->revived) {
		EACH_VALUE (v)
			frame->values[v].nested = frame->values[v].probes = 0;
	} else if (frame->counted && thread->ended.valid &&
		   !(settings.spans && frame->flags & SITE_SPAN)) {
		EACH_VALUE (v) {
			if (settings.spans)
				thread->values[v].own +=
					thread->ended.values[v] - frame->values[v].nested;
			frame->values[v].nested = thread->ended.values[v];
		}
	}
	return 0;
}

enum {
	WANTS_STACK = 1,
	CHAIN_GOES_ON
};

static __always_inline int end_call(struct thread *thread, struct stack *stack, __u32 exit,
				    int at_entry)
{
	__u32 trap = at_entry ? TRAPS : exit, links;
	int wants_stack = false;

	if (stack->top.counted &&
	    (is_inner(&stack->top) || counts_in_the_end(thread, &stack->top))) {
		settle(thread, &stack->top, trap);
		wants_stack = count_ended(thread, stack, &stack->top, trap);
	} else if (settings.inner_size && stack->top.counted) {
		close_log(thread, stack, false);
	}
	if (settings.bounds && stack->top.flags & (SITE_BEGINS_LATE | SITE_ENDS))
		*(stack->top.flags & SITE_ENDS ? &thread->last : &thread->first) =
			(struct bound){ stack->top.given, stack->top.values[0].start,
					stack->top.values[0].probes, stack->top.site, true };
	if (settings.spans || depth_of(stack) > 1)
		hand_up(thread, &stack->top, exit, at_entry);
	links = stack->top.links;
	pop_any(stack);
	if (!settings.tails || !links ||
	    !(is_at_top(thread, stack) || revive(thread, stack, FUNCTION_IN_CHAIN | (links - 1))) ||
	    is_cut_off(&stack->top))
		return wants_stack;
	if (settings.stacks && wants_stack)
		send_with_user_stack(thread);
	return CHAIN_GOES_ON;
}

GLOBAL int end_tail_caller(struct thread *thread, struct stack *stack, __u32 exit)
{
	return thread && stack ? end_call(thread, stack, exit, false) : 0;
}

GLOBAL int end_tail_callers(struct thread *thread, struct stack *stack, __u32 exit)
{
	int result = CHAIN_GOES_ON;

	for (int i = 0; i < DROP_BATCH && result == CHAIN_GOES_ON; i++)
		result = end_tail_caller(thread, stack, exit);
	return result;
}

/* Ends a call, and those that tail-called it. Returns true if a record waits for its stack. */
GLOBAL int leave(struct thread *thread, struct stack *stack, const struct site *site, int at_entry)
{
	int result;

	if (!thread || !stack || !site)
		return false;
	take_reading(thread, false);
	if (!find_call(thread, stack, site)) {
		if (settings.tails && !(site->flags & SITE_CALLEE))
			count_tail_probe(thread, site->trap);
		return false;
	}
	stack->unpaid = 0;
	thread->hit.found = true;
	thread->ended.cut_short = site->flags & SITE_CUT;
	result = end_call(thread, stack, site->trap, at_entry);
	for (int i = 0; settings.tails && i < MAX_DEPTH / DROP_BATCH && result == CHAIN_GOES_ON;
	     i++)
		result = end_tail_callers(thread, stack, site->trap);
	return result == WANTS_STACK;
}

/* A tail call: from here on the exits of another function end the call. */
GLOBAL int jump(struct thread *thread, struct stack *stack, const struct site *site)
{
	if (!thread || !stack || !site)
		return 0;
	thread->hit.found = find_call(thread, stack, site);
	if (thread->hit.found || !(site->flags & SITE_CALLEE))
		count_tail_probe(thread, site->trap);
	if (!thread->hit.found)
		return 0;
	stack->top.jump = thread->hit.site;
	stack->top.function = site->goes_to;
	stack->top.returns_to = thread->hit.returns_to;
	return 0;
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
		if ((site->flags & (SITE_ENTER | SITE_CALLEE | SITE_ENDS)) == SITE_ENTER &&
		    counts_here())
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
