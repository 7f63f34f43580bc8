/* Moves a shared histogram's counts into a profile's. */
#include "profile/drain.h"

#include <sys/param.h>

uint64_t histogram_drain(struct histogram *into, struct totals *totals, struct chunk *chunks,
			 uint32_t chunk_count)
{
	const int64_t most = INT64_MAX >> 13;
	struct histogram found = {};

	for (uint32_t octave = 0; octave < OCTAVES; octave++) {
		uint32_t chunk =
			__atomic_load_n(&totals->chunks[octave], __ATOMIC_ACQUIRE) % chunk_count;

		for (uint32_t i = 0; chunk && i < OCTAVE_BUCKETS; i++) {
			uint64_t count = chunks[chunk].counts[i]
						 ? BOUNDED(TAKE(chunks[chunk].counts[i]))
						 : 0;

			if (count)
				APPEND(found.buckets, { octave * OCTAVE_BUCKETS + i, count });
			found.count += count;
		}
	}
	if (!found.count)
		return 0;
	int64_t floor = TAKE(totals->floor), probes = TAKE(totals->probes);

	found.sum = TAKE(totals->sum);
	found.self = (int64_t)(found.sum - TAKE(totals->nested));
	found.floor = MIN(MAX(floor, -most), most);
	found.min = ~TAKE(totals->inverted_min);
	found.max = TAKE(totals->max);
	histogram_confine(&found);
	histogram_merge(into, &found);
	histogram_free(&found);
	return MIN(MAX(probes, 0), most);
}

void share_drain(struct share *into, struct share *share)
{
	into->sum += TAKE(share->sum);
	into->units += TAKE(share->units);
	into->calls += TAKE(share->calls);
}
