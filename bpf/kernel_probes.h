/* The programs for kprobes and for fentry and fexit. */
#pragma once

#include "calls.h"

/* Expects thread->hit.position. Returns true if the call's record waits for its stack. */
static __always_inline int act_in_kernel(struct thread *thread, const struct site *site)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 base;

	/* Through memory, as the verifier allows no arithmetic between a pointer and a number. */
	ONCE(thread->values[0].now) = (__u64)task->stack;
	base = ONCE(thread->values[0].now);
	thread->hit.level = thread->hit.position - base < settings.kernel_stack_size
				    ? LEVEL_KERNEL
				    : LEVEL_INTERRUPT;
	if (site->flags & SITE_LEAVE)
		return leave(thread, &thread->stack, site, false);
	enter(thread, &thread->stack, site);
	return false;
}

SEC("kprobe")
int on_kprobe(struct pt_regs *regs)
{
	const struct site *site = element(&sites, bpf_get_attach_cookie(regs));
	struct thread *thread;

	if (!site || !site->flags || !(thread = claim_thread(site)))
		return 0;
	thread->hit.position = regs->sp;
	if (site->flags & SITE_LEAVE) {
		/* Kernels differ in the stack pointer that a return probe sees. */
		if (thread->own)
			status.calibration_shift = regs->sp - thread->stack.top.position;
		thread->hit.position -=
			thread->own ? status.calibration_shift : control.kretprobe_shift;
	} else if (settings.split == SPLIT_CALLER) {
		thread->hit.caller = LINK_REGISTER(regs);
		if (RETURN_ADDRESS_SIZE)
			bpf_probe_read_kernel(&thread->hit.caller, sizeof(__u64), (void *)regs->sp);
	}
	return release_thread(regs, thread, act_in_kernel(thread, site));
}

/* There are no registers here, but both programs get the same place on the trampoline's stack. */
static __always_inline int handle_trampoline(void *ctx, __u32 index)
{
	const struct site *site = element(&sites, index);
	struct thread *thread;

	if (!site || !site->flags || !(thread = claim_thread(site)))
		return 0;
	ONCE(thread->hit.position) = (__u64)ctx;
	return release_thread(ctx, thread, act_in_kernel(thread, site));
}

/* Such a program is loaded for one function. Its exit site follows its entry site. */
#define TRAMPOLINE(high, low)                                                                      \
	SEC("fentry")                                                                              \
	int on_fentry_##high##low(void *ctx)                                                       \
	{                                                                                          \
		handle_trampoline(ctx, settings.fentry_sites[(high)*8 + (low)]);                   \
		return 0;                                                                          \
	}                                                                                          \
	SEC("fexit")                                                                               \
	int on_fexit_##high##low(void *ctx)                                                        \
	{                                                                                          \
		handle_trampoline(ctx, settings.fentry_sites[(high)*8 + (low)] + 1);               \
		return 0;                                                                          \
	}

/* clang-format off */
#define EIGHT_TRAMPOLINES(high) \
	TRAMPOLINE(high, 0) TRAMPOLINE(high, 1) TRAMPOLINE(high, 2) TRAMPOLINE(high, 3) \
	TRAMPOLINE(high, 4) TRAMPOLINE(high, 5) TRAMPOLINE(high, 6) TRAMPOLINE(high, 7)
/* clang-format on */

EIGHT_TRAMPOLINES(0)
EIGHT_TRAMPOLINES(1)
EIGHT_TRAMPOLINES(2)
EIGHT_TRAMPOLINES(3)
