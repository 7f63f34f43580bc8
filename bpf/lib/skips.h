/*
 * Does a probed ret or endbr64 in the handler. The kernel then finds the address changed, and
 * does not step the instruction. All handlers of one breakpoint run on the same registers, those
 * of other funcstats too, so each has to see whether another has done it already.
 */
#pragma once

#include "state.h"

#ifdef __TARGET_ARCH_x86

enum {
	TRAP_FLAG = 1 << 8,
	HAS_SHADOW_STACK = 1,
	ENDBR_SIZE = 4,
	USER_BITS = 47,
};

static __always_inline bool is_at_site(__u64 address, const struct site *site)
{
	return !((address ^ site->place) & IN_PAGE);
}

/* The bytes that another handler has taken off the stack. */
static __always_inline __u64 popped_already(const struct pt_regs *regs, const struct site *site)
{
	return site->instruction == INSTRUCTION_RET && !is_at_site(regs->ip, site)
		       ? RETURN_ADDRESS_SIZE
		       : 0;
}

static __always_inline bool has_shadow_stack(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return bpf_core_field_exists(task->thread.features) &&
	       task->thread.features & HAS_SHADOW_STACK;
}

static __always_inline void skip_instruction(struct pt_regs *regs, const struct site *site)
{
	__u64 to;

	/* A debugger that steps expects the CPU's own trap. */
	if (!settings.writes_registers || !(site->flags & SITE_SKIPS) ||
	    !is_at_site(regs->ip, site) || regs->flags & TRAP_FLAG)
		return;
	if (site->instruction == INSTRUCTION_ENDBR) {
		regs->ip += ENDBR_SIZE;
		return;
	}
	/* What would fault is the kernel's, and so is a return that the next handler would not see.
	 */
	if (has_shadow_stack() || bpf_probe_read_user(&to, sizeof(to), (void *)regs->sp) ||
	    to >> USER_BITS || is_at_site(to, site))
		return;
	regs->sp += RETURN_ADDRESS_SIZE;
	regs->ip = to;
}

#else

#define popped_already(regs, site) 0
#define skip_instruction(regs, site)

#endif
