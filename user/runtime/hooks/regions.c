/* Makes targets of libfuncstat's regions, so that they nest with hooked functions. */
#include "funcstat.h"
#include "runtime/glob.h"
#include "runtime/hooks/internal.h"

enum {
	NAME_BITS = 10
};

_Static_assert(1 << NAME_BITS == HOOK_REGIONS, "each place has a hash");

uint32_t region_target(uint64_t region, bool *only_inside)
{
	const char *name = ((const struct funcstat_region *)region)->name;
	uint64_t hash = 0;
	enum wanted wanted = name ? patterns_want(planned(process.plan.patterns), name,
						  process.run_counters->matched)
				  : WANTED_NOT;

	if (!wanted)
		return 0;
	*only_inside = wanted == WANTED_INSIDE;
	for (int i = 0; name[i] && i < ARENA_NAME - 1; i++)
		hash = hash * 31 + name[i];
	for (uint32_t step = 0; step < HOOK_REGIONS; step++) {
		uint32_t index = (spread_bits(hash, NAME_BITS) + step) % HOOK_REGIONS;
		hook_ref *place = &process.results->regions[index], copy;

		if (!LOAD(*place) && (copy = take_shared(ARENA_NAME))) {
			copy_text(shared(copy), name, ARENA_NAME);
			SWAP_IF(*place, 0, copy);
		}
		if (LOAD(*place) && is_copy(shared(*place), name, ARENA_NAME))
			return process.plan.targets + 1 + index;
	}
	FETCH_ADD(process.run_counters->nameless, 1);
	return 0;
}
