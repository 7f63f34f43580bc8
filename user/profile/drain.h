/* Empties a histogram in shared memory into one of a profile. */
#pragma once

#include "formula.h"
#include "profile/histogram.h"
#include "totals.h"

/*
 * The writer may be a program that is still running, or one that writes nonsense. Returns what the
 * nested probes of its calls have cost.
 */
uint64_t histogram_drain(struct histogram *into, struct totals *totals, struct chunk *chunks,
			 uint32_t chunk_count);

#define TAKE(place) __atomic_exchange_n(&(place), 0, __ATOMIC_RELAXED)
/* So that no sum of counts overflows. */
#define BOUNDED(count) ((count) & ((1ULL << 48) - 1))
/* The same for one that can go down. */
#define BOUNDED_CHANGE(change) ((int64_t)((uint64_t)(change) << 16) >> 16)
void share_drain(struct share *into, struct share *share);
