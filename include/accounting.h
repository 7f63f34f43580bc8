/* Which calls count, and what they read. Probes, hooks and regions all go by these rules. */
#pragma once

#include "call_record.h"

#define ACCOUNTING static inline __attribute__((always_inline))

/* The calls of all threads. They are counted only for --skip and -n. */
struct call_counts {
	__u64 begun, ended;
};

/* Adds atomically, and gives what was there. BPF has its own. */
typedef __u64 (*fetch_add_t)(__u64 *place, __u64 amount);

ACCOUNTING bool is_past_skip(struct call_counts *counts, __u64 skip, fetch_add_t add)
{
	return !skip || add(&counts->begun, 1) >= skip;
}

/* Takes one of the calls that -n allows. */
ACCOUNTING bool takes_from_limit(struct call_counts *counts, __u64 limit, fetch_add_t add)
{
	return !limit || add(&counts->ended, 1) < limit;
}

ACCOUNTING bool is_within_limit(const volatile struct call_counts *counts, __u64 limit)
{
	return !limit || counts->ended < limit;
}

/* A call that has returned. */
struct ended_call {
	bool below_min; /* and rows are filtered by that, as they are not in a trace */
	bool callee;	/* it counts only inside a target, and so not toward -n */
	bool revived;	/* it was counted as unwound, and has come back on another fiber */
};

enum call_fate {
	CALL_IGNORED,
	CALL_BELOW_MIN,
	CALL_MEASURED,
};

ACCOUNTING enum call_fate fate_of(struct ended_call call, struct call_counts *counts, __u64 limit,
				  fetch_add_t add)
{
	if (call.revived)
		return CALL_MEASURED;
	if (call.below_min)
		return is_within_limit(counts, limit) ? CALL_BELOW_MIN : CALL_IGNORED;
	return (call.callee ? is_within_limit(counts, limit) : takes_from_limit(counts, limit, add))
		       ? CALL_MEASURED
		       : CALL_IGNORED;
}

/* A reading without the floor and the cost of nested calls. It has no branch, for the verifier. */
ACCOUNTING __u64 net_value(__s64 reading, __s64 floor, __s64 nested_cost)
{
	__s64 value = reading - floor - nested_cost;

	return value & ~(value >> 63);
}

#ifndef __bpf__
ACCOUNTING __u64 atomic_fetch_and_add(__u64 *place, __u64 amount)
{
	return __atomic_fetch_add(place, amount, __ATOMIC_SEQ_CST);
}
#endif

/*
 * Whether a set of events has had its turn, after so many calls in it and in all. Turns grow with
 * the run, so that a short one sees every set and a long call fits into one.
 */
static inline bool turn_is_over(__u64 in_turn, __u64 in_all)
{
	return in_turn >= 4 && in_turn >= in_all / 16;
}

/* A display of intervals needs each set in each of them, so there no turn is longer, in ns. */
#define LONGEST_SHOWN_TURN 100000000ULL
