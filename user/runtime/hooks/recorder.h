/*
 * The flight recorder of trace --tree. Trampolines write entries and exits to a thread's ring, and
 * those are paired only if the call around them is wanted, or outgrows the ring.
 */
#pragma once

#include "runtime/hooks/internal.h"

#pragma GCC visibility push(hidden)

enum {
	BLOCKS = HOOK_EVENTS / BLOCK_EVENTS
};

struct recorded_call {
	uint64_t start, shown_start;
	int64_t spent;
	uint32_t below; /* how far its stack pointer is below the root's */
	uint32_t function, target;
	uint16_t depth;
	bool jumped, again, part, leaf;
	bool hidden; /* it only carries on the call around it */
};

/* Costs are in sixteenths of a tick. */
struct pairing {
	uint32_t root_stack, count;
	uint64_t last; /* the time of the latest event, which only goes up */
	int64_t spent, costs[2];
	bool skims; /* only long calls are kept */
	struct recorded_call open[HOOK_DEPTH];
};

/* pairing.c: these take events of one block. The second pairs only those of long calls. */
void pair_all(struct thread *thread, struct pairing *pairing, const struct hook_event *from,
	      const struct hook_event *to);
void pair_long(struct thread *thread, struct pairing *pairing, const struct hook_event *from,
	       const struct hook_event *to);
/* Ends the calls that are still open, as unwound. */
void pair_none(struct thread *thread, struct pairing *pairing);

#pragma GCC visibility pop
