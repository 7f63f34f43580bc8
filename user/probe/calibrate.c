/* Measures what the probes cost, on the empty functions that have them too. */
#include "probe/internal.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counter/counter.h"
#include "probe/stubs.h"
#include "support/system.h"
#include "target/kernel_stubs.h"

enum {
	WARM_UP_SHARE = 6,
	CALLS = 101,
	BATCHES = 9,
	BATCH = 8,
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

static void read_counters(const struct session *session, int cpu, int64_t *values)
{
	for (uint32_t v = 1; v < session->settings->values; v++) {
		int fd = session->counters[v * session->settings->cpus + cpu];

		values[v] = fd < 0 ? 0 : (int64_t)counter_read(fd);
	}
}

/* The median of each value over a batch of calls, as seen from outside them. */
static void measure_batches(const struct session *session, struct call call, int cpu,
			    int64_t *medians)
{
	int64_t spent[MAX_VALUES][BATCHES];

	for (int batch = 0; batch < BATCHES; batch++) {
		int64_t before[MAX_VALUES] = {}, after[MAX_VALUES] = {};

		read_counters(session, cpu, before);
		before[0] = (int64_t)now_ns();
		for (int i = 0; i < BATCH; i++)
			call.function(call.argument);
		after[0] = (int64_t)now_ns();
		read_counters(session, cpu, after);
		for (int v = 0; v < MAX_VALUES; v++)
			spent[v][batch] = after[v] - before[v];
	}
	for (int v = 0; v < MAX_VALUES; v++) {
		qsort(spent[v], BATCHES, sizeof(int64_t), compare_numbers);
		medians[v] = spent[v][BATCHES / 2];
	}
}

static int calibrate_pair(struct session *session, int cpu, int entry, int exit)
{
	struct call stub = { call_kernel_stub, kernel_stub_call(entry) };
	struct call twin = { call_kernel_stub, kernel_stub_call(TRAPS) };
	int64_t probed[MAX_VALUES], plain[MAX_VALUES];

	if (entry < TRAP_URETPROBE) {
		stub.function = session->stub_code + calibration_stubs[entry][exit].entry;
		twin.function = session->stub_code + calibration_stubs[entry][exit].twin;
	}
	if (!measure_floors(session, stub, entry, exit))
		return fail("cannot calibrate: the probes on an empty function do not fire");
	session->control->kretprobe_shift = session->status->calibration_shift;
	measure_batches(session, stub, cpu, probed);
	measure_batches(session, twin, cpu, plain);
	for (int v = 0; v < MAX_VALUES; v++)
		if (session->status->calibration_valid >> v & 1)
			session->control->costs[entry][exit][v].whole =
				(probed[v] - plain[v]) / BATCH;
	return 0;
}

int session_calibrate(struct session *session)
{
	cpu_set_t allowed, here = {};
	int cpu = sched_getcpu(), error = 0;

	/* The counters are each one CPU's. */
	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_SET(cpu, &here);
	sched_setaffinity(0, sizeof(here), &here);
	for (int entry = 0; entry < TRAPS; entry++)
		for (int exit = 0; exit < TRAPS; exit++)
			if (session->stubs[entry][exit] && !error)
				error = calibrate_pair(session, cpu, entry, exit);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return error;
}
