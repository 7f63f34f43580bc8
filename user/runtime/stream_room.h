/* Who gets the last places in a stream of records, and how a program waits for its reader. */
#pragma once

#include <time.h>

#include "arena.h"
#include "inner_call.h"
#include "runtime/system_calls.h"

enum {
	LONGEST_STALL_MS = 5000
};

/* Short inner calls leave room for the outer levels, and those for the rows. */
static inline uint64_t stream_room(const struct call_record *record, uint64_t size)
{
	if (record->role != ROLE_INNER)
		return size;
	return size - size / (record->reason == MEASURED && !tier_of(record->values[0]) ? 4 : 16);
}

/*
 * Returns whether the reader has moved on from `seen`. One that has stalled is not waited for again
 * until it does, and neither is one that is gone.
 */
static inline bool await_reader(const __u64 *read, uint64_t seen, const __u32 *owner)
{
	static uint64_t stalled_at = UINT64_MAX;

	for (int ms = 0; LOAD(*read) == seen; ms++) {
		if (ms == LONGEST_STALL_MS)
			STORE(stalled_at, seen);
		if (LOAD(stalled_at) == seen || !(LOAD(*owner) & FUTEX_TID_MASK))
			return false;
		SYS(futex, (long)read, FUTEX_WAIT, (uint32_t)seen,
		    (long)&(struct timespec){ 0, 1000000 });
	}
	return true;
}
