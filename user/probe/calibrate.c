/* Measures what the probes cost, on the empty functions that have them too. */
#include "probe/internal.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/stubs.h"
#include "sites/kernel_stubs.h"
#include "support/system.h"

enum {
	WARM_UP_SHARE = 6,
	CALLS = 101,
	LAPS = 25,
	STEADY_SHARE = 16
};

static void call_kernel_stub(long call)
{
	syscall(call, -1, 0);
}

/* A stub of user code ignores the argument. */
struct call {
	void (*function)(long);
	long argument;
};

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* What the stub's own instructions add to an event. */
static int64_t own_count(const struct session *session, uint32_t v, int trap)
{
	bool instructions = session->settings->instructions >> v & 1;

	if (trap >= TRAP_FENTRY)
		return trap == TRAP_KERNEL_SITE && instructions &&
				       !session->options.events->at[v].attr.exclude_kernel
			       ? 2
			       : 0;
	if (session->settings->branches >> v & 1)
		return 1;
	return instructions ? STUB_INSTRUCTIONS : 0;
}

/* The medians that the copies of a stub read, and how far their calls are apart. */
struct floor {
	int64_t lowest, highest, spread;
	bool known;
};

static void measure_copy(struct session *session, struct call call, int calls, struct floor *floors)
{
	int64_t readings[MAX_VALUES][CALLS];
	size_t counts[MAX_VALUES] = {};

	for (int i = -calls / WARM_UP_SHARE; i < calls; i++) {
		session->status->calibration_valid = 0;
		call.function(call.argument);
		for (uint32_t v = 0; i >= 0 && v < session->settings->values; v++)
			if (session->status->calibration_valid >> v & 1)
				readings[v][counts[v]++] = (int64_t)session->status->calibration[v];
	}
	for (uint32_t v = 0; v < session->settings->values; v++) {
		struct floor *floor = &floors[v];

		if (!counts[v])
			continue;
		qsort(readings[v], counts[v], sizeof(int64_t), compare_numbers);
		int64_t median = readings[v][counts[v] / 2];

		floor->lowest = floor->known ? MIN(floor->lowest, median) : median;
		floor->highest = MAX(floor->highest, median);
		floor->spread = MAX(floor->spread,
				    readings[v][counts[v] * 9 / 10] - readings[v][counts[v] / 10]);
		floor->known = true;
	}
}

static bool measure_floors(struct session *session, struct call call, int entry, int exit)
{
	int copies = entry < TRAP_URETPROBE ? stub_copies(session) : 1;
	struct floor floors[MAX_VALUES] = {};

	for (int copy = 0; copy < copies; copy++)
		measure_copy(
			session,
			(struct call){ (void *)call.function + copy * stub_size(), call.argument },
			CALLS / copies, floors);
	for (uint32_t v = 0; v < session->settings->values; v++) {
		/* Most targets lie less deep than the middle of the copies. */
		int64_t floor = floors[v].lowest + (floors[v].highest - floors[v].lowest) / 4,
			spread = floors[v].spread;
		/* Even a steady count of the kernel's work differs a little from site to site. */
		bool exact = !spread && v &&
			     (!floor || session->options.events->at[v].attr.exclude_kernel);
		int64_t noise = spread || !v ? MAX(floor / 2, spread) : floor / STEADY_SHARE;

		if (!floors[v].known)
			continue;
		session->noise[entry][exit][v] =
			exact ? 0 : noise + (session->options.raw ? floor : 0);
		session->control->costs[entry][exit][v].floor =
			floor - own_count(session, v, entry);
	}
	return floors[0].known;
}

/*
 * The median of each value from one end of the stub to the next, with another call between. These
 * are the thread's own readings: a CPU's counter would take in whoever preempts it.
 */
static __attribute__((noinline)) void measure_laps(const struct session *session, struct call stub,
						   struct call between, int64_t *medians)
{
	int64_t laps[MAX_VALUES][LAPS + 1], last[MAX_VALUES] = {};

	for (int lap = 0; lap <= LAPS; lap++) {
		between.function(between.argument);
		stub.function(stub.argument);
		for (uint32_t v = 0; v < session->settings->values; v++) {
			laps[v][lap] = (int64_t)session->status->calibration_end[v] - last[v];
			last[v] += laps[v][lap];
		}
	}
	for (uint32_t v = 0; v < session->settings->values; v++) {
		qsort(&laps[v][1], LAPS, sizeof(int64_t), compare_numbers);
		medians[v] = laps[v][1 + LAPS / 2];
	}
}

static int calibrate_pair(struct session *session, int entry, int exit)
{
	struct call stub = { call_kernel_stub, kernel_stub_call(entry) };
	struct call twin = { call_kernel_stub, kernel_stub_call(TRAPS) };
	int64_t probed[MAX_VALUES] = {}, plain[MAX_VALUES] = {};

	if (entry < TRAP_URETPROBE) {
		stub.function = session->stub_code + calibration_stubs[entry][exit].entry;
		twin.function = session->stub_code + calibration_stubs[entry][exit].twin;
	}
	if (!measure_floors(session, stub, entry, exit))
		return fail("cannot calibrate: the probes on an empty function do not fire");
	session->control->kretprobe_shift = session->status->calibration_shift;
	measure_laps(session, stub, stub, probed);
	measure_laps(session, stub, twin, plain);
	for (int v = 0; v < MAX_VALUES; v++)
		if (session->status->calibration_valid >> v & 1)
			session->control->costs[entry][exit][v].whole = probed[v] - plain[v];
	return 0;
}

int session_calibrate(struct session *session)
{
	int error = 0;

	for (int entry = 0; entry < TRAPS; entry++)
		for (int exit = 0; exit < TRAPS; exit++)
			if (session->stubs[entry][exit] && !error)
				error = calibrate_pair(session, entry, exit);
	return error;
}
