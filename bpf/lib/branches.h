/* Counts the ways that a function's branches go. */
#pragma once

#include "calls.h"
#include "guards.h"

static const struct last_ways no_ways;

/* Fills in thread->hit for take_branch(). */
static __always_inline void read_branch(struct thread *thread, const struct pt_regs *regs,
					__u32 index)
{
	const struct branch_site *branch = element(&branch_sites, index);

	if (!branch)
		return;
	thread->hit.way = branch->guard.kind >= GUARD_REGISTER
				  ? destination_of(regs, &branch->guard)
				  : is_taken(regs, &branch->guard);
}

static __always_inline bool count_change(struct branch_site *branch, __u8 way)
{
	__u64 task = bpf_get_current_task(), number = branch->number;
	struct last_ways *last = bpf_map_lookup_elem(&last_ways, &task);

	if (!last) {
		bpf_map_update_elem(&last_ways, &task, &no_ways, BPF_NOEXIST);
		last = bpf_map_lookup_elem(&last_ways, &task);
	}
	if (!last || number >= MAX_BRANCHES)
		return false;
	if (last->of[number] && last->of[number] != way + 1)
		ADD(branch->changes, 1);
	last->of[number] = way + 1;
	return true;
}

static __always_inline bool count_destination(const struct thread *thread)
{
	struct destination key = { thread->hit.way, thread->hit.site,
				   thread->hit.level >= LEVEL_KERNEL ? 0 : thread->pid };
	__u64 *count = bpf_map_lookup_elem(&destinations, &key), none = 0;

	if (!count) {
		bpf_map_update_elem(&destinations, &key, &none, BPF_NOEXIST);
		count = bpf_map_lookup_elem(&destinations, &key);
	}
	if (count)
		ADD(*count, 1);
	return count;
}

GLOBAL int send_step(const struct thread *thread, struct frame *frame)
{
	struct step_record step = {};

	if (!thread || !frame)
		return 0;
	frame->steps++;
	step = (struct step_record){ RECORD_STEP,      bpf_ktime_get_ns(), thread->hit.way,
				     thread->hit.site, call_id(frame),	   thread->pid };
	/* The call's own record tells the loader how many are missing. */
	return bpf_ringbuf_output(&records, &step, sizeof(step), BPF_RB_NO_WAKEUP);
}

/* A call that was under way when the run began has no frame, and its branches count too. */
GLOBAL int take_branch(const struct thread *thread, struct stack *stack, const struct site *site)
{
	struct branch_site *branch;
	bool open, indirect;

	if (!thread || !stack || !site)
		return 0;
	branch = element(&branch_sites, thread->hit.site);
	open = depth_of(stack) && stack->top.target == site->target;
	if (!branch || !run_goes_on() ||
	    (open ? !stack->top.counted : settings.skip || !counts_here()))
		return 0;
	indirect = branch->guard.kind >= GUARD_REGISTER;
	if (indirect || thread->hit.way)
		ADD(branch->ways[1], 1);
	else
		ADD(branch->ways[0], 1);
	if (!(indirect ? count_destination(thread) : count_change(branch, thread->hit.way)))
		ADD(status.lost_ways, 1);
	if (settings.paths && open)
		send_step(thread, &stack->top);
	return 0;
}
