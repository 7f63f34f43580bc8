/* The table of ratios between events. */
#include "profile/ratios.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const struct ratio_kind ratio_kinds[] = {
	{ "instructions", "cycles", "IPC", "ipc", "ipc" },
	{ "instructions", "cpu-cycles", "IPC", "ipc" },
	{ "off-cpu", "time", "off CPU", "off_cpu_share" },
	{ "cache-misses", "cache-references", "cache miss", "cache_miss_rate", "cache" },
	{ "branch-misses", "branches", "branch miss", "branch_miss_rate", "branch" },
	{ "branch-misses", "branch-instructions", "branch miss", "branch_miss_rate" },
	{ "L1-dcache-load-misses", "L1-dcache-loads", "L1d miss", "l1d_miss_rate", "cache" },
	{ "L1-icache-load-misses", "L1-icache-loads", "L1i miss", "l1i_miss_rate" },
	{ "LLC-load-misses", "LLC-loads", "LLC miss", "llc_miss_rate" },
	{ "dTLB-load-misses", "dTLB-loads", "dTLB miss", "dtlb_miss_rate", "tlb" },
	{ "iTLB-load-misses", "iTLB-loads", "iTLB miss", "itlb_miss_rate" },
	{ "stalled-cycles-frontend", "cycles", "front stall", "frontend_stall_share" },
	{ "stalled-cycles-backend", "cycles", "back stall", "backend_stall_share" },
	{},
};

const char *const ratio_modifiers[] = { "", ":u", ":k", NULL };

ratios_t ratios_of(const struct profile *profile)
{
	ratios_t ratios = {};

	for (const struct ratio_kind *kind = ratio_kinds; kind->over; kind++) {
		for (const char *const *modifier = ratio_modifiers; *modifier; modifier++) {
			SCOPED char *over = concat(kind->over, *modifier, NULL);
			SCOPED char *under = concat(kind->under, *modifier, NULL);
			struct ratio ratio = { .over = profile_find(profile, over),
					       .under = profile_find(profile, under),
					       .percent = strcmp(kind->name, "IPC") != 0 };

			snprintf(ratio.name, sizeof(ratio.name), "%s%s", kind->name, *modifier);
			snprintf(ratio.key, sizeof(ratio.key), "%s%s", kind->key, *modifier);
			if (ratio.over >= 0 && ratio.under >= 0)
				APPEND(ratios, ratio);
		}
	}
	return ratios;
}

double ratio_of_sums(const struct histogram *over, const struct histogram *under)
{
	return under->sum && over->count == under->count ? (double)over->sum / (double)under->sum
							 : NAN;
}
