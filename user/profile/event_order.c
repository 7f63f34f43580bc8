/* Which events a report shows, and which it leads with. */
#include "profile/profile.h"
#include "support/text.h"

bool is_event_worth_showing(const struct profile *profile, size_t v)
{
	double per_ns = profile->measures.at[v].per_ns;

	if (per_ns <= 0)
		return true;
	EACH (row, profile->rows) {
		const struct histogram *time = &row->values[0], *values = &row->values[v];
		double away = (double)time->sum - (double)values->sum / per_ns;

		if (values->count == time->count && away > (double)time->sum / 5 &&
		    away > (double)(time->noise * time->count))
			return true;
	}
	return false;
}

size_t shown_event(const struct profile *profile, size_t position)
{
	size_t count = profile->measures.count, cycles = 0;

	for (size_t v = count - 1; v > 0; v--)
		if (starts_with(profile->measures.at[v].name, "cycles") ||
		    starts_with(profile->measures.at[v].name, "cpu-cycles"))
			cycles = v;
	if (position >= cycles)
		return (position + 1) % count;
	return position ? position : cycles;
}

size_t listed_event(const struct profile *profile, size_t position)
{
	size_t count = profile->measures.count;

	return shown_event(profile, profile->tree ? (position + count - 1) % count : position);
}

size_t leading_event(const struct profile *profile)
{
	size_t position = 0;

	while (!is_event_worth_showing(profile, listed_event(profile, position)))
		position++;
	return listed_event(profile, position);
}
