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
	struct row row = { &(struct subject){ .probe = "uprobe+sites" } };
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

/* Its CPU time is mostly that of the probes, which cost it half as much again as was calibrated. */
TEST(an_estimate_for_a_program_that_mostly_waits_goes_by_its_pace)
{
	struct profile profile = { .budget = 0.01, .duration_ns = (uint64_t)TICK * TICKS };
	struct observer observer = { true };
	struct row row = { &(struct subject){ .probe = "uprobe+sites" } };
	double calls = 0;

	for (int tick = 0; tick < TICKS; tick++) {
		bool resting = tick >= TICKS / 2, open = resting || tick % 400 < 40;
		double cost = open && !resting ? 20 * CALL : 0;

		calls += !resting;
		row.values[0].count += open && !resting;
		observer_tick(&observer, open, (struct stretch){ TICK, cost },
			      resting ? 0 : 2 * CALL + 1.5 * cost);
	}
	row.seen = observer_take(&observer);
	assert_close((struct outcome){ calls, row_estimate(&profile, &row), row.seen.low }, 0.05);
}

static const uint64_t ms = 1000000;

static struct slowdown slowdown_for(uint64_t duration, uint64_t ran, uint64_t waited, uint64_t cost)
{
	struct workload workload = workload_of(duration * ms, ran * ms, waited * ms, cost * ms);

	return slowdown_of(&workload);
}

TEST(a_slowdown_allows_for_sleep_threads_and_a_busy_machine)
{
	assert_float_equal(slowdown_for(500, 500, 0, 400).factor, 5, 1e-6);
	assert_float_equal(slowdown_for(1000, 500, 0, 200).factor, 1.25, 1e-6);
	assert_float_equal(slowdown_for(500, 2000, 0, 1600).factor, 5, 1e-6);
	assert_float_equal(slowdown_for(1500, 500, 1000, 400).factor, 5, 1e-6);
	assert_false(slowdown_for(500, 500, 0, 400).low);
	/* The cost is an estimate, and can come out above the whole. */
	assert_true(slowdown_for(500, 500, 0, 520).low);
}

TEST(a_slowdown_is_notable_above_a_tenth_and_50_ms)
{
	assert_false(slowdown_is_notable(&(struct workload){ 1000 * ms, 100 * ms }));
	assert_true(slowdown_is_notable(&(struct workload){ 1000 * ms, 101 * ms }));
	assert_false(slowdown_is_notable(&(struct workload){ 100 * ms, 50 * ms }));
	assert_true(slowdown_is_notable(&(struct workload){ 100 * ms, 51 * ms }));
}
