/* One call that has ended, as the BPF programs and the runtime both send it. */
#pragma once

#include "totals.h"

/* Why a call has no values. The arena knows the first three. */
enum reason {
	REASON_UNWOUND,
	REASON_TOO_DEEP,
	REASON_NO_ROOM,
	REASON_MISSED,
	REASON_IN_FLIGHT,
	REASON_CUT_OFF,
	REASON_NO_END,
	REASONS,
	MEASURED = REASONS, /* in place of a reason */
};

/* With --tree, a row comes after the records of what happened inside its call. */
enum role {
	ROLE_ROW,
	ROLE_INNER,
	ROLE_BLOCKED,
	ROLE_WAITING, /* for a CPU */
	ROLE_COUNT,   /* its first value is the number of inner calls, sent or not */
};

struct call_record {
	union {
		__u64 type; /* in the BPF programs' ring */
		__u64 turn; /* in an arena: its place in the stream plus 1, once it is whole */
	};
	__u64 start, end; /* by the clock, with the probes of nested calls */
	__u64 values[MAX_VALUES];
	__u32 row; /* or its target */
	__u32 pid, tid, cpu;
	__u16 valid; /* a bit for each value */
	__u16 depth; /* of an inner call, from 1 */
	__u8 reason, role;
	bool cut_short;
	char comm[COMM_SIZE];
};

static inline __attribute__((always_inline)) bool
record_reaches(const struct call_record *call, const volatile __u64 *minimum, __u32 values)
{
	for (__u32 v = 0; v < MAX_VALUES && v < values; v++)
		if (minimum[v] && (!(call->valid >> v & 1) || call->values[v] < minimum[v]))
			return false;
	return true;
}

/* A call that was unwound has no values, but its inner calls tell how long it lasted at least. */
static inline __attribute__((always_inline)) bool
tree_is_wanted(const struct call_record *call, const volatile __u64 *minimum, __u32 values)
{
	return call->reason == MEASURED ? record_reaches(call, minimum, values)
					: call->end >= call->start + minimum[0];
}
