/* The table of ratios between events. */
#include "profile/ratios.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
	const char *over, *under, *name;
} pairs[] = {
	{ "instructions", "cycles", "IPC" },
	{ "instructions", "cpu-cycles", "IPC" },
	{ "off-cpu", "time", "off CPU" },
	{ "cache-misses", "cache-references", "cache miss" },
	{ "branch-misses", "branches", "branch miss" },
	{ "branch-misses", "branch-instructions", "branch miss" },
	{ "L1-dcache-load-misses", "L1-dcache-loads", "L1d miss" },
	{ "L1-icache-load-misses", "L1-icache-loads", "L1i miss" },
	{ "LLC-load-misses", "LLC-loads", "LLC miss" },
	{ "dTLB-load-misses", "dTLB-loads", "dTLB miss" },
	{ "iTLB-load-misses", "iTLB-loads", "iTLB miss" },
	{ "stalled-cycles-frontend", "cycles", "front stall" },
	{ "stalled-cycles-backend", "cycles", "back stall" },
};

ratios_t ratios_of(const struct profile *profile)
{
	static const char *const modifiers[] = { "", ":u", ":k" };
	ratios_t ratios = {};

	for (size_t i = 0; i < ARRAY_SIZE(pairs) * ARRAY_SIZE(modifiers); i++) {
		const char *modifier = modifiers[i % ARRAY_SIZE(modifiers)];
		const typeof(*pairs) *pair = &pairs[i / ARRAY_SIZE(modifiers)];
		SCOPED char *over = concat(pair->over, modifier, NULL);
		SCOPED char *under = concat(pair->under, modifier, NULL);
		struct ratio ratio = { .over = profile_find(profile, over),
				       .under = profile_find(profile, under),
				       .percent = strcmp(pair->name, "IPC") != 0 };

		snprintf(ratio.name, sizeof(ratio.name), "%s%s", pair->name, modifier);
		if (ratio.over >= 0 && ratio.under >= 0)
			APPEND(ratios, ratio);
	}
	return ratios;
}

double ratio_value(const struct ratio *ratio, const struct row *row)
{
	const struct histogram *over = &row->values[ratio->over],
			       *under = &row->values[ratio->under];

	if (!under->sum || over->count != under->count)
		return NAN;
	return (double)over->sum / (double)under->sum * (ratio->percent ? 100 : 1);
}
