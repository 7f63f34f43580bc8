/* Tells from the registers what a probed jump is about to do. */
#pragma once

#include "state.h"

static __always_inline __u64 read_register(const struct pt_regs *regs, __u8 index)
{
	__u64 value = 0;

	if (index != NO_REGISTER)
		bpf_probe_read_kernel(&value, sizeof(value), (const __u64 *)regs + index);
	return value;
}

/* Where an indirect jump or call goes, or 0 if that is in memory that is not paged in. */
static __always_inline __u64 destination_of(const struct pt_regs *regs, const struct guard *guard)
{
	__u64 to = read_register(regs, guard->base);

	if (guard->kind != GUARD_MEMORY)
		return to;
	to += read_register(regs, guard->index) * guard->scale + guard->displacement;
	if ((__s64)regs->ip < 0)
		bpf_probe_read_kernel(&to, sizeof(to), (void *)to);
	else
		bpf_probe_read_user(&to, sizeof(to), (void *)to);
	return to;
}

static __always_inline bool jumps_out(const struct pt_regs *regs, const struct guard *guard)
{
	__u64 to = destination_of(regs, guard);

	/* With an index it is most likely the table of a switch. */
	if (!to)
		return guard->index == NO_REGISTER;
	for (int i = 0; i < GUARD_RANGES; i++)
		if (to - (regs->ip + guard->inside[i].start) < guard->inside[i].size)
			return false;
	return true;
}

static __always_inline bool is_taken(const struct pt_regs *regs, const struct guard *guard)
{
	switch (guard->kind) {
	case GUARD_ALWAYS:
		return true;
	case GUARD_FLAGS:
		return guard->mask >> CONDITION_FLAGS(regs->flags) & 1;
	case GUARD_ZERO:
		return !(read_register(regs, guard->base) & guard->mask);
	case GUARD_NONZERO:
		return read_register(regs, guard->base) & guard->mask;
	default:
		return jumps_out(regs, guard);
	}
}
