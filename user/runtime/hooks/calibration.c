/* Measures what hooks cost on this thread, again and again, as a CPU's speed changes. */
#include "runtime/hooks/internal.h"

enum {
	SAMPLES = 16,
	FIRST_PERIOD = 1 << 10, /* calls */
	LONGEST_PERIOD = 1 << 15,
	MEMORY = 4 /* the weight of a new figure is 1 in this many */
};

struct estimate {
	int64_t middle, spread;
};

/* The mean of the middle half and of what is one step from it, as a clock's steps can be 40 ns. */
static struct estimate estimate(struct thread *thread, own_function *function, uint32_t v)
{
	void (*empty)(void) = (void (*)(void))(local.trampolines + process.plan.page);
	int32_t sorted[SAMPLES];
	int64_t sum = 0;

	function(empty);
	for (int count = 0; count < SAMPLES; count++) {
		function(empty);
		const struct frame *ended =
			frame_at(thread, thread->depth + 1, process.plan.values);
		int32_t sample = (int32_t)(thread->now[v] - ended->values[v].start);
		int i = count;

		for (; i && sorted[i - 1] > sample; i--)
			sorted[i] = sorted[i - 1];
		sorted[i] = sample;
	}
	int32_t low = sorted[SAMPLES / 4], high = sorted[SAMPLES * 3 / 4 - 1],
		step = v ? 0 : TICK_STEP;
	int taken = 0;

	for (int i = 0; i < SAMPLES; i++) {
		bool near = (int64_t)sorted[i] + step >= low && (int64_t)sorted[i] - step <= high;

		sum += near ? sorted[i] : 0;
		taken += near;
	}
	return (struct estimate){ sum <= 0 ? 0 : (sum + taken / 2) / taken,
				  (int64_t)sorted[SAMPLES * 3 / 4] - low };
}

static int64_t blend(const struct thread *thread, int64_t old, int64_t new)
{
	return thread->period ? (old * (MEMORY - 1) + new + MEMORY / 2) / MEMORY : new;
}

static int64_t beyond_floor(struct thread *thread, own_function *function, uint32_t v)
{
	int64_t extra = estimate(thread, function, v).middle - thread->floor[v];

	return extra < 0 ? 0 : extra;
}

/* In sixteenths, as a trampoline takes only a few ticks. */
static void measure_counting(struct thread *thread, uint32_t v)
{
	struct hook_owner *owner = thread->owner;
	struct hook_tally *tally = thread->sampler.tally;

	owner->gated_cost[v] = blend(thread, (int64_t)owner->gated_cost[v],
				     beyond_floor(thread, own_counting, v) * 16 / OWN_REPEATS);
	if (!tally || !local.trampolines)
		return;
	tally->words[process.plan.targets] = INT16_MAX;
	owner->tally_cost[v] = blend(thread, (int64_t)owner->tally_cost[v],
				     beyond_floor(thread, own_tallying, v) * 16 / OWN_TALLIES);
}

static void measure_recording(struct thread *thread)
{
	int64_t *costs = recorder_costs(thread);

	_Static_assert((SAMPLES + 1) * (2 * OWN_TALLIES + OWN_REPEATS) < BLOCK_EVENTS, "one block");
	if (!local.trampolines)
		return;
	recorder_start(thread, NULL, NULL);
	costs[false] = blend(thread, costs[false],
			     beyond_floor(thread, own_tallying, 0) * 16 / OWN_TALLIES / 2);
	costs[true] =
		blend(thread, costs[true], beyond_floor(thread, own_idling, 0) * 16 / OWN_REPEATS);
	recorder_stop(thread);
}

static void measure_costs(struct thread *thread)
{
	for (uint32_t v = 0; v < process.plan.values; v++) {
		if (thread->counters.left_out >> v & 1)
			continue;
		struct estimate floor = estimate(thread, own_empty, v);
		bool exact = process.plan.instructions >> v & 1 && !floor.spread;

		thread->floor[v] =
			exact ? floor.middle : blend(thread, thread->floor[v], floor.middle);
		thread->owner->error[v] = exact ? 0 : floor_error(thread->floor[v], v ? floor.spread : floor.spread ?: TICK_STEP);
		if (process.plan.budget)
			measure_counting(thread, v);
	}
	if (thread->recorder)
		measure_recording(thread);
	thread->owner->cost = blend(thread, (int64_t)thread->owner->cost,
				    beyond_floor(thread, own_nesting, 0) / OWN_REPEATS);
	thread->half_cost = (int64_t)thread->owner->cost / 2;
	thread->idle_cost =
		blend(thread, thread->idle_cost, beyond_floor(thread, own_idling, 0) / OWN_REPEATS);
}

static int64_t *top_nested(const struct thread *thread)
{
	return &frame_at(thread, thread->depth, process.plan.values)->values[0].nested;
}

static void see_slowdown(struct thread *thread, uint64_t now)
{
	uint64_t passed = now - thread->calibrated_at;

	if (!process.plan.budget && thread->period * thread->owner->cost > passed / 2)
		FETCH_ADD(process.run_counters->slowed, passed);
	thread->calibrated_at = now;
}

void calibrate(struct thread *thread)
{
	uint64_t busy = local.busy, start = read_ticks();
	int64_t spent = thread->spent[0];
	uint32_t counted = thread->sampler.counted;

	/* It needs the ring. */
	if (recorder_is_on(thread)) {
		thread->until_calibration = 0;
		return;
	}
	see_slowdown(thread, start);
	if (thread->turn.is_over)
		thread_next_turn(thread);
	thread->until_calibration = LONGEST_PERIOD;
	if (thread->depth + 3 > HOOK_DEPTH)
		return;
	STORE(local.calibrating, true);
	local.busy = 0;
	/* This drops the calls that have been left, so the one on top then stays there. */
	own_empty(NULL);
	int64_t nested = *top_nested(thread);

	measure_costs(thread);
	*top_nested(thread) = nested;
	thread->sampler.counted = counted;
	local.busy = busy;
	STORE(local.calibrating, false);
	thread->period = !thread->period		   ? FIRST_PERIOD
			 : thread->period < LONGEST_PERIOD ? thread->period * 2
							   : LONGEST_PERIOD;
	thread->until_calibration = thread->period;
	thread->spent[0] = spent + (int64_t)(read_ticks() - start);
}
