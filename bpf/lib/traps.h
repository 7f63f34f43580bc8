/* What a trap costs the calls that it is in. */
#pragma once

#include "stack.h"

/* A trap that is neither an entry nor an exit costs half of a pair of its own kind. */
static __always_inline __s64 trap_cost(__u32 trap, __u32 v)
{
	return costs_of(trap, trap)[v].whole >> 1;
}

/* Several sites on one instruction run in turn, for one trap. Returns true for the first. */
GLOBAL int count_trap(struct thread *thread, __u32 place, __u32 site, __u32 trap)
{
	if (!thread || (place == thread->trap_place && site != thread->trap_site))
		return false;
	thread->trap_place = place;
	thread->trap_site = site;
	EACH_VALUE (v) {
		thread->values[v].spent += thread->values[v].spending;
		thread->values[v].spending = trap_cost(trap, v);
	}
	return true;
}

GLOBAL int pay_for_trap(struct stack *stack)
{
	if (!stack || !depth_of(stack))
		return 0;
	EACH_VALUE (v)
		stack->top.values[v].probes += trap_cost(stack->unpaid - 1, v);
	return 0;
}

/*
 * A trap is charged at the next one, as only then is it known that no site began or ended a call.
 */
static __always_inline void begin_trap(const struct thread *thread, struct stack *stack, __u32 trap)
{
	if (thread->hit.shared)
		return;
	if (stack->unpaid && depth_of(stack))
		pay_for_trap(stack);
	stack->unpaid = trap + 1;
}

/* A tail call, or the exit of a function that is probed only because others jump to it. */
static __always_inline void count_tail_probe(const struct thread *thread, __u32 trap)
{
	struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());

	if (cpu && !thread->hit.shared)
		ADD(cpu->tail_probes[trap % TRAP_SLOTS], 1);
}

/*
 * So that the loader can weigh the traps where tail calls lead against the targets' own, and tell
 * what those cost that belong to no call.
 */
static __always_inline void weigh_trap(struct site *site, bool found)
{
	struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());

	if (settings.tails && site->flags & SITE_AFTER_JUMP && !found)
		ADD(site->strays, 1);
	else if (cpu && !(site->flags & SITE_CALIBRATION))
		cpu->traps[site->trap % TRAP_SLOTS]++;
	if (settings.tree && cpu && site->flags & SITE_CALLEE && !found)
		cpu->outside[site->trap % TRAP_SLOTS]++;
}
