/* A simulated program, whose CPU time moves every 4 ms, under windows of 3 ms. */
#include "harness.h"

#include "profile/profile.h"

enum {
	TICK = 500000,
	TICKS = 100000,
	STALE_TICKS = 8,
	WINDOW_TICKS = 6,
	PERIOD_TICKS = 301,
	CALL = 1000, /* ns of the program's own */
};

struct outcome {
	double calls, estimate;
	bool low;
};

/* The probes take `share` of a busy tick. Each window begins with `idle` ticks of no work. */
static struct outcome simulate(bool by_cpu, double share, int idle)
{
	struct profile profile = { .budget = 0.02, .duration_ns = (uint64_t)TICK * TICKS };
	struct observer observer = { by_cpu };
	struct row row = {};
	double unseen_cpu = 0, calls = 0;

	for (int tick = 1; tick <= TICKS; tick++) {
		int phase = tick % PERIOD_TICKS;
		bool open = phase < idle + WINDOW_TICKS, busy = phase >= idle;
		double cost = open && busy ? share * TICK : 0,
		       made = busy ? (TICK - cost) / CALL : 0;
		bool seen = !busy || phase == PERIOD_TICKS - 1 || tick % STALE_TICKS == 0;

		calls += made;
		row.values[0].count += open ? (uint64_t)made : 0;
		unseen_cpu += busy ? TICK : 0;
		observer_tick(&observer, open, (struct stretch){ TICK, cost },
			      seen ? unseen_cpu : 0);
		unseen_cpu = seen ? 0 : unseen_cpu;
	}
	row.seen = observer_take(&observer);
	return (struct outcome){ calls, row_estimate(&profile, &row), row.seen.low };
}

static void assert_close(struct outcome outcome, double within)
{
	assert_false(outcome.low);
	assert_float_equal(outcome.estimate / outcome.calls, 1, within);
}

static void assert_lower_bound(struct outcome outcome)
{
	assert_true(outcome.low);
	assert_in_range(outcome.estimate, 1, outcome.calls);
}

TEST(an_estimate_allows_for_the_slowdown_and_for_idle_windows)
{
	assert_close(simulate(true, 0.05, 0), 0.01);
	assert_close(simulate(true, 0.4, 0), 0.01);
	assert_close(simulate(true, 0.4, 100), 0.01);
	assert_close(simulate(false, 0.05, 0), 0.06);
}

TEST(an_estimate_that_cannot_be_corrected_is_a_lower_bound)
{
	assert_lower_bound(simulate(true, 0.8, 0));
	assert_lower_bound(simulate(true, 0.8, 100));
	assert_lower_bound(simulate(false, 0.4, 0));
	assert_lower_bound(simulate(false, 0.4, 100));
}

TEST(overhead_is_notable_above_a_tenth_and_50_ms)
{
	const uint64_t ms = 1000000;

	assert_int_equal(notable_overhead(370 * ms, 1000 * ms), 37);
	assert_int_equal(notable_overhead(100 * ms, 1000 * ms), 0);
	assert_int_equal(notable_overhead(101 * ms, 1000 * ms), 10);
	assert_int_equal(notable_overhead(50 * ms, 100 * ms), 0);
	assert_int_equal(notable_overhead(51 * ms, 100 * ms), 51);
	/* The cost is an estimate, and can come out above the whole. */
	assert_int_equal(notable_overhead(1200 * ms, 1000 * ms), 99);
	assert_int_equal(notable_overhead(60 * ms, 0), 99);
}
