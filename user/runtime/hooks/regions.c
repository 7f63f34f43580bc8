/* Makes targets of libfuncstat's regions, so that they nest with hooked functions. */
#include "funcstat.h"
#include "runtime/glob.h"
#include "runtime/hooks/internal.h"

enum {
	NAME_BITS = 10
};

_Static_assert(1 << NAME_BITS == HOOK_REGIONS, "each place has a hash");

static bool is_wanted(const char *name)
{
	const char *patterns = planned(process.plan.patterns);
	bool wanted = false;

	for (const char *pattern = patterns; *pattern; pattern++) {
		bool *matched = &process.run_counters->matched[pattern - patterns];

		if ((!wanted || !*matched) && glob_matches(pattern, name)) {
			wanted = true;
			if (!*matched)
				*matched = true;
		}
		while (*pattern)
			pattern++;
	}
	return wanted;
}

uint32_t region_target(uint64_t region)
{
	const char *name = ((const struct funcstat_region *)region)->name;
	uint64_t hash = 0;

	if (!name || !is_wanted(name))
		return 0;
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
