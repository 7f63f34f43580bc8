/* Measures indirect calls where they are made, with a row for each place that they go to. */
#pragma once

#include "calls.h"
#include "guards.h"

enum {
	MOST_JUMPS = 4 /* in a row, of one call */
};

static __always_inline bool is_indirect(const struct site *site)
{
	return settings.indirect && site->flags & SITE_INDIRECT;
}

/* What each program does before enter(). `sp` is the stack pointer at the site. */
static __always_inline void read_indirect(struct thread *thread, const struct pt_regs *regs,
					  const struct site *site, __u64 sp)
{
	if (!settings.indirect)
		return;
	thread->hit.ip = regs->ip;
	thread->hit.way = is_indirect(site) && site->flags & SITE_ENTER
				  ? destination_of(regs, &site->guard)
				  : 0;
	if (is_indirect(site))
		thread->hit.position =
			site->flags & SITE_HIJACKED ? sp : sp - RETURN_ADDRESS_SIZE + ABOVE_ENTRY;
}

/* A return also ends the indirect jumps that its call has made. */
static __always_inline void end_jumps(struct thread *thread, struct stack *stack)
{
	__u64 position = thread->hit.position;

	for (int i = 0; settings.indirect && i < MOST_JUMPS && depth_of(stack); i++) {
		const struct site *jump = element(&sites, stack->top.site);

		if (!jump || ~stack->top.flags & (SITE_INDIRECT | SITE_HIJACKED) ||
		    position - stack->top.position > ABOVE_ENTRY)
			return;
		thread->hit.position = stack->top.position;
		leave(thread, stack, jump, false);
		thread->hit.position = position;
	}
}

static __always_inline void act_on_indirect(struct thread *thread, struct stack *stack,
					    const struct site *site, int taken)
{
	const struct site *end = site;

	begin_trap(thread, stack, site->trap);
	/* One call can return to the next, whose site may be handled first. */
	if (site->flags & SITE_ENTER)
		end = depth_of(stack) && stack->top.flags & SITE_INDIRECT
			      ? element(&sites, stack->top.site + 1)
			      : NULL;
	if (end && end->flags & SITE_LEAVE && end->place == site->place) {
		end_jumps(thread, stack);
		leave(thread, stack, end, false);
	}
	if (!thread->hit.way || !taken || !enter(thread, stack, site))
		return;
	/* The call and the instruction after it are the caller's. */
	EACH_EVENT (v)
		stack->top.values[v].start +=
			(settings.instructions >> v & 1) * (site->flags & SITE_HIJACKED ? 1 : 2) +
			(settings.branches >> v & 1);
}
