/* Times a probed stub against an unprobed copy. */
#include "backend/bpf/calibration_round.h"

#include <sys/param.h>

/* Few, as a round takes the CPU from the target. */
enum {
	WARM_UPS = 2,
	LAPS = 5,
	SAMPLES = 2 * LAPS
};

/*
 * An iteration lasts from one return of the stub to the next, with another call between. It is in
 * the thread's own readings: a CPU's counter would take in whoever preempts it.
 */
struct laps {
	int64_t floors[MAX_VALUES][SAMPLES];
	int64_t lengths[MAX_VALUES][2][LAPS]; /* around the unprobed copy, and around the stub */
	uint64_t valid;
};

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

int64_t percentile_of(int64_t *numbers, size_t count, int percent)
{
	qsort(numbers, count, sizeof(*numbers), compare_numbers);
	return numbers[count * percent / 100];
}

/* Both kinds of iteration run the very same instructions here, so their difference is exact. */
static void run_laps(const struct probes *probes, const struct stub_call between[2],
		     struct laps *laps)
{
	volatile struct status *status = probes->status;
	uint32_t values = probes->settings->values;
	int64_t readings[WARM_UPS + SAMPLES][2][MAX_VALUES];

	laps->valid = UINT64_MAX;
	for (int lap = 0; lap < WARM_UPS + SAMPLES; lap++) {
		status->calibration_valid = 0;
		between[lap & 1].function(between[lap & 1].argument);
		between[1].function(between[1].argument);
		laps->valid &= status->calibration_valid;
		for (uint32_t v = 0; v < values; v++) {
			readings[lap][0][v] = (int64_t)status->calibration[v];
			readings[lap][1][v] = (int64_t)status->calibration_end[v];
		}
	}
	for (uint32_t v = 0; v < values; v++) {
		for (int i = 0, lap = WARM_UPS; i < SAMPLES; i++, lap++) {
			laps->floors[v][i] = readings[lap][0][v];
			laps->lengths[v][i & 1][i / 2] =
				readings[lap][1][v] - readings[lap - 1][1][v];
		}
	}
}

static struct cost_reading read_laps(struct laps *laps, uint32_t v)
{
	int64_t floor = percentile_of(laps->floors[v], SAMPLES, 50);

	return (struct cost_reading){ floor,
				      percentile_of(laps->lengths[v][1], LAPS, 50) -
					      percentile_of(laps->lengths[v][0], LAPS, 50),
				      laps->floors[v][SAMPLES - 3] - laps->floors[v][1],
				      laps->valid >> v & 1 };
}

void round_measure(const struct stubs *stubs, enum trap entry, enum trap exit,
		   struct cost_reading *readings)
{
	uint32_t values = stubs->probes->settings->values;
	int64_t highest[MAX_VALUES] = {};
	struct laps laps;

	for (int copy = 0; copy < stubs_copies(stubs, entry); copy++) {
		run_laps(stubs->probes,
			 (struct stub_call[]){ stubs_twin(stubs, entry, exit),
					       stubs_probed(stubs, entry, exit, copy) },
			 &laps);
		for (uint32_t v = 0; v < values; v++) {
			struct cost_reading reading = read_laps(&laps, v);

			if (!copy)
				readings[v] = reading;
			readings[v].floor = MIN(readings[v].floor, reading.floor);
			readings[v].known &= reading.known;
			highest[v] = MAX(highest[v], reading.floor);
		}
	}
	/*
	 * Most targets are less deep in the kernel's rbtree of uprobes than the median copy of the
	 * stub.
	 */
	for (uint32_t v = 0; v < values; v++)
		readings[v].floor += (highest[v] - readings[v].floor) / 4;
}
