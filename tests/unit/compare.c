#include "harness.h"

#include <math.h>

#include "profile/compare/compare.h"
#include "profile/compare/estimate.h"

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
	bool regression = is_regression(&changes.at->at[OF_P50], 0.05) ||
			  is_regression(&changes.at->at[OF_MEAN], 0.05);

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

static double uniform(uint64_t *seed)
{
	return ((double)(next_random(seed) % 1000000) + 0.5) / 1e6;
}

static double normal(uint64_t *seed)
{
	return sqrt(-2 * log(uniform(seed))) * cos(2 * M_PI * uniform(seed));
}

/* A machine whose speed wanders from run to run, and that makes one run in twenty far slower. */
struct machine {
	uint64_t seed;
	double drift;
};

static double run_on(struct machine *machine, double truth)
{
	machine->drift = 0.95 * machine->drift + 0.02 * normal(&machine->seed);
	return truth * exp(machine->drift + 0.015 * normal(&machine->seed)) *
	       (uniform(&machine->seed) < 0.05 ? 1.6 : 1);
}

/* As compare does it: in turns, in a shuffled order, until a look decides. */
static struct estimate experiment(uint64_t seed, double scale, size_t most)
{
	struct machine machine = { seed * 0x9e3779b97f4a7c15 };
	double values[SIDES][MOST_ROUNDS];

	for (size_t rounds = 1;; rounds++) {
		int first = uniform(&machine.seed) < 0.5;

		for (int turn = 0; turn < SIDES; turn++)
			values[first ^ turn][rounds - 1] =
				run_on(&machine, first ^ turn ? 100 * scale : 100);
		if (rounds < most && !is_time_to_look(rounds))
			continue;
		struct estimate estimate = estimate_change(
			&(struct series){ { values[OLD], values[NEW] }, { rounds, rounds }, true },
			alpha_of_look(rounds, rounds == most));

		if (rounds == most || estimate.least > 0 || estimate.most < 0)
			return estimate;
	}
}

TEST(runs_in_turns_keep_the_error_rate_on_a_machine_that_drifts)
{
	int false_alarms = 0, found = 0, opposite = 0, held = 0;

	for (uint64_t seed = 1; seed <= 400; seed++) {
		struct estimate same = experiment(seed, 1, 100),
				faster = experiment(seed, 0.9, 100);

		false_alarms += same.least > 0 || same.most < 0;
		found += faster.most < 0;
		opposite += faster.least > 0;
		held += faster.least <= -0.1 * faster.old && -0.1 * faster.old <= faster.most;
	}
	assert_in_range(false_alarms, 0, 400 / 20);
	assert_int_equal(found, 400);
	assert_int_equal(opposite, 0);
	assert_in_range(held, 400 * 19 / 20, 400);
}

/* The t of each is from a table. */
TEST(ranges_are_those_of_students_t)
{
	double ones[] = { 100, 100, 100, 100, 100 }, spread[5], other[5];

	for (int i = 0; i < 5; i++) {
		spread[i] = 100 * exp(0.01 * (i - 2));
		other[i] = 2 * spread[i];
	}
	double error = 0.01 * sqrt(2.5 / 5);
	struct estimate paired =
		estimate_change(&(struct series){ { ones, spread }, { 5, 5 }, true }, 0.05);
	struct estimate apart =
		estimate_change(&(struct series){ { spread, other }, { 5, 5 } }, 0.01);

	assert_float_equal(log1p(paired.most / 100) / error, 2.776, 0.002);
	assert_float_equal(apart.new, 200, 0.001);
	assert_float_equal(log((apart.most + 100) / 200) / (error * sqrt(2)), 3.355, 0.002);
}

/* Each of 40 functions takes 1 us in each of 10 runs, but the first may take longer. */
static size_t count_changes(uint64_t seed, double scale)
{
	static struct subject subjects[40];
	static char names[40][4];
	struct machine machine = { seed };
	struct profile runs[SIDES][10] = {}, sums[SIDES] = {};
	size_t changed = 0;

	for (int side = 0; side < SIDES; side++) {
		APPEND(sums[side].measures, { "time", "ns" });
		for (int run = 0; run < 10; run++) {
			for (int i = 0; i < 40; i++) {
				snprintf(names[i], sizeof(*names), "f%d", i);
				subjects[i] = (struct subject){ names[i], "app", .order = i };
				histogram_add(
					APPEND(runs[side][run].rows, { &subjects[i] })->values,
					(uint64_t)(1000 * (side && !i ? scale : 1) *
						   exp(0.05 * normal(&machine.seed))));
			}
			profile_merge(&sums[side], &runs[side][run], KEEP_ALL);
		}
		sums[side].runs = (typeof(sums->runs)){ runs[side], 10 };
	}
	comparisons_t changes =
		compare_runs(&sums[OLD], &sums[NEW], (struct method){ &(struct strings){}, ALPHA });

	EACH (one, changes)
		changed += one->verdict == LOWER || one->verdict == HIGHER;
	if (scale > 1)
		assert_int_equal(changes.at[0].verdict, HIGHER);
	free(changes.at);
	for (int i = 0; i < SIDES * 10; i++)
		profile_free(&runs[i / 10][i % 10]);
	profile_free(&sums[OLD]);
	profile_free(&sums[NEW]);
	return changed;
}

/* Uncorrected, 40 functions would give two false findings in each comparison. */
TEST(many_functions_do_not_make_findings_by_chance)
{
	size_t by_chance = 0;

	for (uint64_t seed = 1; seed <= 20; seed++)
		by_chance += count_changes(seed * 0x9e3779b97f4a7c15, 1);
	assert_in_range(by_chance, 0, 3);
	assert_in_range(count_changes(7, 1.5), 1, 2);
}

TEST(the_middle_is_finer_than_a_bucket_and_than_the_clock)
{
	struct histogram stepped = { .noise = 20 }, narrow = { .noise = 20 };

	for (int i = 0; i < 1000; i++) {
		histogram_add(&stepped, i == 0 ? 50000 : i % 10 < 3 ? 30 : 20);
		histogram_add(&narrow, i % 100 ? 5010 : 20000);
	}
	assert_float_equal(histogram_middle(&stepped), 23, 0.05);
	assert_float_equal(histogram_middle(&narrow), 5010, 3);
	histogram_free(&stepped);
	histogram_free(&narrow);
}
