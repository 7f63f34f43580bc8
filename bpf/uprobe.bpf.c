/* The programs for uprobes. */

#include "lib/bounds.h"
#include "lib/branches.h"
#include "lib/goroutines.h"
#include "lib/indirect.h"
#include "lib/skips.h"
#include "lib/user_stacks.h"

/* Returns true if the call's record waits for its stack. */
static __always_inline int act(struct thread *thread, struct stack *stack, const struct site *site,
			       int taken)
{
	int opened = false;

	begin_trap(thread, stack, site->trap);
	if (site->flags & SITE_ENTER)
		opened = enter(thread, stack, site);
	if (opened && site->flags & SITE_BEGINS)
		pass_first_entry(thread, site);
	if (settings.probes_branches && site->flags & SITE_BRANCH)
		take_branch(thread, stack, site);
	if (taken && site->flags & SITE_LEAVE)
		return pass_returns(thread, site, leave(thread, stack, site, opened));
	if (settings.tails && taken && site->flags & SITE_TAIL)
		jump(thread, stack, site);
	if (site->flags & SITE_RESCHEDULE && site->go_event <= GO_RUNS)
		break_events(thread);
	if (taken && site->flags & SITE_AGAIN) {
		drop_left_calls(thread, stack, &no_entry);
		if (is_top(thread, stack, site))
			stack->top.again = true;
	}
	return false;
}

static __always_inline int act_on_goroutine(struct thread *thread, __u64 g, const struct site *site,
					    int taken)
{
	struct stack *stack;
	struct owner key;
	int wants_stack;

	thread->runs_go = true;
	key = (struct owner){ g, thread->stack.owner.process };
	if (site->flags & SITE_ENTER)
		bpf_map_update_elem(&goroutines, &key, &blank_thread.stack, BPF_NOEXIST);
	stack = bpf_map_lookup_elem(&goroutines, &key);
	if (!stack) {
		if (site->flags & SITE_ENTER && counts_here())
			refuse_call(site->target, REASON_NO_ROOM);
		return false;
	}
	stack->owner.address = key.address;
	stack->owner.process = key.process;
	if (settings.explains || settings.inner_size)
		thread->goroutine = g;
	wants_stack = act(thread, stack, site, taken);
	if (!depth_of(stack)) {
		thread->goroutine = 0;
		bpf_map_delete_elem(&goroutines, &key);
	}
	return wants_stack;
}

/* The one on whose stack the hit belongs, with its position there; or 0. */
static __always_inline __u64 goroutine_of(struct thread *thread, const struct site *site, __u64 g)
{
	if (site->flags & SITE_GO)
		return on_goroutine(g, &thread->hit.position) ? g : 0;
	return !(site->flags & (SITE_RESCHEDULE | SITE_CGO)) && under_goroutine(thread)
		       ? thread->cgo.g
		       : 0;
}

static __always_inline __u64 span_position(const struct thread *thread, const struct pt_regs *regs,
					   const struct site *site)
{
	if (site->frame == FRAME_BY_DEPTH || site->frame == FRAME_BY_KEY)
		return pair_position(thread, site, site->flags & SITE_ENTER);
	if (site->frame == FRAME_UNKNOWN)
		return site->frame_offset;
	return (site->frame == FRAME_BY_SP
			? thread->hit.position - site->pushed
			: read_register(regs, offsetof(struct pt_regs, fp) / sizeof(__u64))) +
	       site->frame_offset;
}

static __always_inline void handle_uprobe(struct pt_regs *regs, struct site *site, __u32 index)
{
	__u64 sp = regs->sp - popped_already(regs, site), g;
	struct thread *thread;
	int wants_stack = false, taken;

	if (!(thread = claim_thread(site))) {
		/* Other processes pay for the trap too. */
		if (site->flags & (SITE_AFTER_JUMP | SITE_CALLEE))
			weigh_trap(site, false);
		return;
	}
	thread->hit.found = thread->hit.in_interrupt = false;
	thread->hit.position =
		sp + site->pushed - (site->trap == TRAP_URETPROBE ? RETURN_ADDRESS_SIZE : 0);
	thread->hit.level = user_level(sp);
	if (SPLITS_BY(CALLER) || settings.tails) {
		thread->hit.returns_to = LINK_REGISTER(regs);
		if (RETURN_ADDRESS_SIZE)
			bpf_probe_read_user(&thread->hit.returns_to, sizeof(__u64),
					    (void *)sp + site->pushed);
	}
	read_site(thread, site, index, regs);
	read_indirect(thread, regs, site, sp);
	taken = is_taken(regs, &site->guard);
	if (settings.probes_branches && site->flags & SITE_BRANCH)
		read_branch(thread, regs, index);
	if (settings.spans || settings.tails)
		thread->hit.shared = !count_trap(thread, site->place, index, site->trap);
	if (settings.go && site->flags & SITE_CGO)
		see_cgo_call(thread, GOROUTINE(regs));
	if (settings.go && (settings.explains || settings.inner_size) &&
	    site->flags & SITE_RESCHEDULE)
		see_scheduler(thread, site->go_event, GOROUTINE(regs), GO_ARGUMENT(regs));
	if (is_indirect(site))
		act_on_indirect(thread, &thread->stack, site, true);
	else if (settings.spans && site->flags & SITE_SPAN)
		wants_stack = act_on_span(thread, site, span_position(thread, regs, site), taken);
	else if (settings.go && (g = goroutine_of(thread, site, GOROUTINE(regs))))
		wants_stack = act_on_goroutine(thread, g, site, taken);
	else
		wants_stack = act(thread, &thread->stack, site, taken);
	weigh_trap(site, thread->hit.found);
	release_thread(regs, thread, wants_stack);
}

SEC("uprobe")
int on_uprobe(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	struct site *site = element(&sites, cookie);

	if (site && site->flags &&
	    (cookie >> 32 == ONCE(control.generation) || site->flags & SITE_CALIBRATION)) {
		handle_uprobe(regs, site, cookie);
		skip_instruction(regs, site);
	}
	/*
	 * From Linux 6.13 a program's stack may be a per-CPU area, which a task that preempts this
	 * one would overwrite. A program with a tail call keeps the real stack.
	 */
	if (settings.has_tail_calls)
		bpf_tail_call(regs, &no_programs, 0);
	return 0;
}
