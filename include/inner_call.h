/*
 * The calls inside a call of a target, which trace --tree keeps until that one turns out slow. They
 * go to rings by their length, so that many short ones cannot push out the outer levels.
 */
#pragma once

#include "call_record.h"

enum {
	TIERS = 3
};

/* It is cut after the values in use, and with --args a struct given follows. */
struct inner_call {
	__u64 start, end;
	__u64 detail; /* where an indirect call went, or the id of a block's stack */
	__u32 target;
	__u16 valid, depth;
	__u8 reason, role;
	bool cut_short;
	__u64 values[MAX_VALUES];
};

#define INNER_CALL_SIZE(count)                                                                     \
	(__builtin_offsetof(struct inner_call, values) + (count) * sizeof(__u64))

static inline __attribute__((always_inline)) __u32 tier_of(__u64 ns)
{
	return (ns >= 1 << 14) + (ns >= 1 << 20);
}

#ifndef __bpf__
static inline void inner_to_record(const struct inner_call *call, __u32 values,
				   struct call_record *record)
{
	record->start = call->start;
	record->end = call->end;
	record->row = call->target;
	record->valid = call->valid;
	record->depth = call->depth;
	record->reason = call->reason;
	record->role = call->role;
	record->cut_short = call->cut_short;
	for (__u32 v = 0; v < values; v++)
		record->values[v] = call->values[v];
}

static inline void inner_from_record(const struct call_record *record, __u32 values,
				     struct inner_call *call)
{
	call->start = record->start;
	call->end = record->end;
	call->target = record->row;
	call->valid = record->valid;
	call->depth = record->depth;
	call->reason = record->reason;
	call->role = record->role;
	call->cut_short = record->cut_short;
	for (__u32 v = 0; v < values; v++)
		call->values[v] = record->values[v];
}
#endif
