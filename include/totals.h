/* One event's histogram, as the BPF programs and the runtime both write it. */
#pragma once

#include <stdbool.h>

#include "buckets.h"

enum {
	MAX_VALUES = 13, /* time and 12 events */
	COMM_SIZE = 16,
	CACHE_LINE = 64,
};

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

#define ADD_TO_TOTAL(place, amount)                                                                \
	(raise ? (amount) ? ADD(place, amount) : (void)0 : (void)((place) += (amount)))
#define RAISE_TOTAL(place, value)                                                                  \
	(__builtin_expect((value) <= (place), 1) ? (void)0                                         \
	 : raise				 ? (void)raise(&(place), value)                    \
						 : (void)((place) = (value)))

/*
 * `chunk` is that of the bucket's octave. Where threads share the totals, `raise` lifts a word to a
 * value atomically. With NULL they are one thread's own, and no instruction is atomic.
 */
static inline __attribute__((always_inline)) void totals_add(struct totals *totals,
							     struct chunk *chunk, __u32 bucket,
							     struct sample sample,
							     int (*raise)(__u64 *, __u64))
{
	ADD_TO_TOTAL(totals->sum, sample.value);
	ADD_TO_TOTAL(totals->floor, sample.floor);
	if (sample.nested | sample.probes) {
		ADD_TO_TOTAL(totals->nested, sample.nested);
		ADD_TO_TOTAL(totals->probes, sample.probes);
	}
	RAISE_TOTAL(totals->max, sample.value);
	RAISE_TOTAL(totals->inverted_min, ~sample.value);
	/* Last, so that a reader sees no call without its sum. */
	__u64 *count = &chunk->counts[bucket % OCTAVE_BUCKETS];

#ifndef __bpf__
	if (!raise)
		return __atomic_store_n(count, *count + 1, __ATOMIC_RELEASE);
#endif
	ADD(*count, 1);
}

/*
 * How far a floor can be off, if it moves by `spread`. A target is not an empty function in a loop.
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
