/* One event's histogram, as the BPF programs and the runtime both write it. */
#pragma once

#include <stdbool.h>

#include "buckets.h"

enum {
	MAX_VALUES = 13, /* time and 12 events */
	COMM_SIZE = 16,
	CACHE_LINE = 64,
};

/* This and the next are part of the arena, so their layout never changes. */
struct totals {
	__u64 sum;
	__s64 nested, floor; /* the second was subtracted */
	__u64 max, inverted_min;
	__u32 chunks[OCTAVES]; /* 0 until the octave is first used */
	__s64 probes;	       /* what nested probes cost, which was subtracted too */
} __attribute__((aligned(CACHE_LINE)));

struct chunk {
	__u64 counts[OCTAVE_BUCKETS];
};

/* One call's value, and what went into it. */
struct sample {
	__u64 value;
	__s64 nested, floor, probes;
};

#define ADD(place, amount) ((void)__atomic_fetch_add(&(place), amount, __ATOMIC_RELAXED))

/* `chunk` is that of the bucket's octave. `raise` lifts a word to a value, atomically. */
static inline __attribute__((always_inline)) void totals_add(struct totals *totals,
							     struct chunk *chunk, __u32 bucket,
							     struct sample sample,
							     int (*raise)(__u64 *, __u64))
{
	ADD(chunk->counts[bucket % OCTAVE_BUCKETS], 1);
	if (sample.value)
		ADD(totals->sum, sample.value);
	if (sample.nested)
		ADD(totals->nested, sample.nested);
	if (sample.floor)
		ADD(totals->floor, sample.floor);
	if (sample.probes)
		ADD(totals->probes, sample.probes);
	if (sample.value > totals->max)
		raise(&totals->max, sample.value);
	if (~sample.value > totals->inverted_min)
		raise(&totals->inverted_min, ~sample.value);
}

/* How far a floor can be off, if it moves by `spread`. A target is not an empty function in a loop.
 */
static inline __u64 floor_error(__u64 floor, __u64 spread)
{
	return floor / 5 > spread / 2 ? floor / 5 : spread / 2;
}

/* The least value that is within a quarter of the truth, if it can be off by this error. */
static inline __u64 noise_bound(__u64 error)
{
	return 5 * error;
}
