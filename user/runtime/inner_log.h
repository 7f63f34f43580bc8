/* For trace --tree: what a thread keeps of the calls inside a target's. Both runtimes use it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "inner_call.h"

enum {
	RING_CALLS = 1 << 13
};

struct inner_log {
	char *rings; /* one for each tier, or NULL until they are needed */
	uint64_t calls, used[TIERS];
	bool open;
};

static inline size_t inner_log_size(size_t item)
{
	return (size_t)TIERS * RING_CALLS * item;
}

static inline void inner_log_open(struct inner_log *log)
{
	*log = (struct inner_log){ log->rings, .open = true };
}

static inline struct inner_call *inner_log_at(const struct inner_log *log, size_t item,
					      uint32_t tier, uint64_t index)
{
	return (struct inner_call *)(log->rings +
				     ((uint64_t)tier * RING_CALLS + index % RING_CALLS) * item);
}

/* A ring that is full overwrites its oldest. */
static inline struct inner_call *inner_log_next(struct inner_log *log, size_t item, uint64_t ns)
{
	return inner_log_at(log, item, tier_of(ns), log->used[tier_of(ns)]++);
}

/* Takes one out, the longest first. Returns NULL once there is none. */
static inline const struct inner_call *inner_log_take(struct inner_log *log, size_t item)
{
	for (uint32_t tier = TIERS; tier--;) {
		if (log->used[tier] > RING_CALLS)
			log->used[tier] = RING_CALLS;
		if (log->used[tier])
			return inner_log_at(log, item, tier, --log->used[tier]);
	}
	return NULL;
}
