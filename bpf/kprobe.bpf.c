/* The programs for kprobes and for fentry and fexit. */

#include "lib/bounds.h"
#include "lib/branches.h"
#include "lib/indirect.h"

/* funcstat's own calls do not count, but an interrupt that lands on it is not its own. */
static __always_inline int pass_over(const struct site *site, __u64 position)
{
	if (settings.members_only ||
	    (site->flags & (SITE_ENTER | SITE_CALIBRATION | SITE_CALLEE | SITE_ENDS)) !=
		    SITE_ENTER ||
	    bpf_get_current_pid_tgid() >> 32 != self.tgid)
		return 0;
	if (kernel_level(position) == LEVEL_INTERRUPT && counts_here())
		refuse_call(site->target, REASON_MISSED);
	return 0;
}

/* Expects thread->hit.position. Returns true if the call's record waits for its stack. */
static __always_inline int act_in_kernel(struct thread *thread, const struct site *site)
{
	thread->hit.level = kernel_level(thread->hit.position);
	if (settings.spans || settings.tails)
		thread->hit.shared = !count_trap(thread, 0, 0, site->trap);
	begin_trap(thread, &thread->stack, site->trap);
	if (site->flags & SITE_LEAVE)
		return pass_returns(thread, site, leave(thread, &thread->stack, site, false));
	if (enter(thread, &thread->stack, site))
		pass_first_entry(thread, site);
	return false;
}

SEC("kprobe")
int on_kprobe(struct pt_regs *regs)
{
	__u32 index = bpf_get_attach_cookie(regs);
	const struct site *site = element(&sites, index);
	struct thread *thread;

	if (!site || !site->flags)
		return 0;
	thread = claim_thread(site);
	if (!thread)
		return pass_over(site, regs->sp);
	note_context(thread, site, regs->sp);
	read_site(thread, site, index, regs);
	thread->hit.position = regs->sp;
	if (site->flags & SITE_LEAVE) {
		/* Kernels differ in the stack pointer that a return probe sees. */
		if (thread->own)
			status.calibration_shift = regs->sp - thread->stack.top.position;
		thread->hit.position -=
			thread->own ? status.calibration_shift : control.kretprobe_shift;
	} else if (SPLITS_BY(CALLER) || settings.explains) {
		thread->hit.returns_to = LINK_REGISTER(regs);
		if (RETURN_ADDRESS_SIZE)
			bpf_probe_read_kernel(&thread->hit.returns_to, sizeof(__u64),
					      (void *)regs->sp);
	}
	read_indirect(thread, regs, site, regs->sp);
	if (settings.indirect && site->flags & SITE_LEAVE) {
		thread->hit.level = kernel_level(thread->hit.position);
		end_jumps(thread, &thread->stack);
	}
	return release_thread(regs, thread, act_in_kernel(thread, site));
}

/* A probe inside a function: of a span, or on a branch or an indirect call. */
SEC("kprobe")
int on_kernel_site(struct pt_regs *regs)
{
	__u32 index = bpf_get_attach_cookie(regs);
	const struct site *site = element(&sites, index);
	struct thread *thread;
	int wants_stack = false;

	if (!site || !site->flags)
		return 0;
	thread = claim_thread(site);
	if (!thread)
		return pass_over(site, regs->sp);
	note_context(thread, site, regs->sp);
	read_site(thread, site, index, regs);
	thread->hit.level = kernel_level(regs->sp);
	/* Frames are not known here, so only interrupts and idle tasks are told apart. */
	thread->hit.position =
		bpf_get_current_task() + ((__u64)thread->hit.level << 8) + site->frame_offset;
	thread->hit.returns_to = 0;
	thread->hit.shared = !count_trap(thread, site->place, index, site->trap);
	read_indirect(thread, regs, site, regs->sp);
	if (is_indirect(site)) {
		act_on_indirect(thread, &thread->stack, site,
				!(site->flags & SITE_HIJACKED) || is_taken(regs, &site->guard));
	} else if (settings.probes_branches && site->flags & SITE_BRANCH) {
		begin_trap(thread, &thread->stack, site->trap);
		read_branch(thread, regs, index);
		take_branch(thread, &thread->stack, site);
	} else {
		wants_stack = act_on_span(thread, site, thread->hit.position,
					  is_taken(regs, &site->guard));
	}
	return release_thread(regs, thread, wants_stack);
}

/* There are no registers here, but both programs get the same place on the trampoline's stack. */
static __always_inline int handle_trampoline(void *ctx, __u32 index)
{
	const struct site *site = element(&sites, index);
	struct thread *thread;

	if (!site || !site->flags)
		return 0;
	thread = claim_thread(site);
	if (!thread)
		return pass_over(site, as_number(ctx));
	/* Read back from a map, it is a number to the verifier. */
	ONCE(thread->hit.position) = (__u64)ctx;
	asm volatile("" ::: "memory");
	note_context(thread, site, thread->hit.position);
	read_site(thread, site, index, ctx);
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
