#include "harness.h"

#include <math.h>

#include "profile/compare.h"
#include "profile/estimate.h"

static const struct subject parse = { "parse", "/bin/app" };

/* Times from 40 to 60 us, scaled, as probes with a floor of 1.4 us would read them. */
static struct profile run_of(uint64_t seed, int calls, double scale)
{
	struct profile profile = {};
	struct row *row = APPEND(profile.rows, { &parse });

	APPEND(profile.measures, { "time", "ns" });
	for (int i = 0; i < calls; i++)
		histogram_add(row->values,
			      (uint64_t)((double)(40000 + next_random(&seed) % 20000) * scale));
	row->values->noise = 700;
	return profile;
}

static bool fails(uint64_t seed, int calls, double scale)
{
	struct profile old = run_of(seed, calls, 1), new = run_of(~seed, calls, scale);
	comparisons_t changes =
		compare_runs(&old, &new, (struct method){ &(struct strings){}, ALPHA });
	bool regression = is_regression(changes.at, 0.05);

	free(changes.at);
	profile_free(&old);
	profile_free(&new);
	return regression;
}

TEST(the_gate_tells_a_slowdown_from_chance)
{
	for (uint64_t seed = 1; seed <= 50; seed++) {
		assert_false(fails(seed, 1, 1));
		assert_false(fails(seed, 10, 1));
		assert_false(fails(seed, 500, 1));
		assert_false(fails(seed, 500, 0.8));
		assert_true(fails(seed, 500, 1.2));
	}
}
