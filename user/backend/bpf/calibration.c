/* Schedules rounds of calibration, and hands their results to the BPF programs. */
#include "backend/bpf/calibration.h"

#include <math.h>
#include <sys/param.h>

#include "backend/bpf/calibration_code.h"
#include "backend/bpf/calibration_round.h"
#include "backend/bpf/counters.h"
#include "counter/sets.h"
#include "support/system.h"

enum {
	KEPT_ROUNDS = 32,
	APPLIED_ROUNDS = 3, /* the newest, whose median is subtracted */
	SHORTEST_PAUSE = 2 * MILLISECOND,
	LONGEST_PAUSE = 100 * MILLISECOND,
	BUSY_CALLS = 20, /* calls between two rounds, for a CPU to be calibrated */
	STEADY_SHARE = 64,
};

/* How far a target was measured to be off: in floors after a pause, and in nested probes' cost. */
#define COLD_DOUBT 2.0
#define NESTED_DOUBT 0.25

struct history {
	struct cost_reading rounds[KEPT_ROUNDS];
	size_t count;
};

struct calibration {
	struct stubs stubs;
	struct history *histories[TRAPS][TRAPS]; /* one for each set of events and value */
	int64_t nesting[TRAPS][TRAPS];		 /* the ns by which a nested call costs more */
	uint64_t *ended;			 /* each CPU's calls, at the last look */
	uint64_t began, due, last_round;
	uint32_t cpu; /* the one that was calibrated last */
	struct history
		cold; /* a first call after a pause: its `whole`, in percent of a warm one's */
};

struct calibration *calibration_new(struct probes *probes)
{
	struct calibration *calibration = xcalloc(1, sizeof(*calibration));

	calibration->stubs.probes = probes;
	calibration->ended = xcalloc(probes->settings->cpus, sizeof(uint64_t));
	return calibration;
}

void calibration_free(struct calibration *calibration)
{
	if (!calibration)
		return;
	stubs_close(&calibration->stubs);
	for (int entry = 0; entry < TRAPS; entry++)
		for (int exit = 0; exit < TRAPS; exit++)
			free(calibration->histories[entry][exit]);
	free(calibration->ended);
	free(calibration);
}

int calibration_plan(struct calibration *calibration, enum trap trap)
{
	return stubs_plan(&calibration->stubs, trap);
}

/* A percentile of one field of the newest rounds. */
#define RECENT(history, field, most, percent)                                                      \
	recent(history, offsetof(struct cost_reading, field), most, percent)

static int64_t recent(const struct history *history, size_t field, size_t most, int percent)
{
	size_t count = MIN(history->count, most);
	int64_t numbers[KEPT_ROUNDS] = {};

	for (size_t i = 0; i < count; i++)
		memcpy(&numbers[i],
		       (const char *)&history->rounds[(history->count - 1 - i) % KEPT_ROUNDS] +
			       field,
		       sizeof(*numbers));
	return percentile_of(numbers, count, percent);
}

/* What the stub's own instructions add to an event. */
static int64_t own_count(const struct probes *probes, uint32_t v, int trap)
{
	bool instructions = probes->settings->instructions >> v & 1;

	if (trap >= TRAP_FENTRY)
		return trap == TRAP_KERNEL_SITE && instructions &&
				       !probes->plan->events->at[v].attr.exclude_kernel
			       ? 2
			       : 0;
	if (probes->settings->branches >> v & 1)
		return 1;
	return instructions ? STUB_INSTRUCTIONS : 0;
}

/* Each set of events takes another time to read, so each has its own costs. */
static struct history *history_of(const struct calibration *calibration, enum trap entry,
				  enum trap exit, uint32_t v)
{
	const struct probes *probes = calibration->stubs.probes;
	unsigned own = probes->plan->events->at[v].set;

	return &calibration->histories[entry][exit][(own ? own - 1 : probes->set) * MAX_VALUES + v];
}

static void apply_pair(const struct calibration *calibration, enum trap entry, enum trap exit)
{
	const struct probes *probes = calibration->stubs.probes;

	for (uint32_t v = 0; calibration->histories[entry][exit] && v < probes->settings->values;
	     v++) {
		const struct history *history = history_of(calibration, entry, exit, v);

		if (!history->count)
			continue;
		probes->control->costs[entry][exit][v].floor =
			RECENT(history, floor, APPLIED_ROUNDS, 50) - own_count(probes, v, entry);
		probes->control->costs[entry][exit][v].whole =
			RECENT(history, whole, APPLIED_ROUNDS, 50);
	}
}

void calibration_apply(const struct calibration *calibration)
{
	for (int entry = 0; entry < TRAPS; entry++)
		for (int exit = 0; exit < TRAPS; exit++)
			apply_pair(calibration, entry, exit);
}

static void measure_pair(struct calibration *calibration, enum trap entry, enum trap exit)
{
	const struct probes *probes = calibration->stubs.probes;
	struct cost_reading readings[MAX_VALUES] = {};

	round_measure(&calibration->stubs, entry, exit, readings);
	probes->control->kretprobe_shift = probes->status->calibration_shift;
	for (uint32_t v = 0; v < probes->settings->values; v++) {
		struct history *history = history_of(calibration, entry, exit, v);

		if (readings[v].known)
			history->rounds[history->count++ % KEPT_ROUNDS] = readings[v];
	}
	apply_pair(calibration, entry, exit);
}

static void measure_first(struct calibration *calibration, enum trap entry, enum trap exit)
{
	volatile struct control *control = calibration->stubs.probes->control;
	const struct history *nested = history_of(calibration, entry, exit, 0);
	struct history outermost = {};

	/*
	 * Time outermost calls first: the very first hit makes the kernel set this process up for
	 * uprobes.
	 */
	while (outermost.count < APPLIED_ROUNDS) {
		struct cost_reading readings[MAX_VALUES] = {};

		control->outermost = true;
		round_measure(&calibration->stubs, entry, exit, readings);
		outermost.rounds[outermost.count++] = readings[0];
		control->outermost = false;
		measure_pair(calibration, entry, exit);
	}
	int64_t whole = RECENT(nested, whole, APPLIED_ROUNDS, 50);

	calibration->nesting[entry][exit] =
		MIN(MAX(whole - RECENT(&outermost, whole, APPLIED_ROUNDS, 50), 0), whole / 3);
}

int calibration_extend(struct calibration *calibration)
{
	struct probes *probes = calibration->stubs.probes;
	unsigned sets = sets_count(probes->plan->events);

	if (stubs_attach(&calibration->stubs))
		return -1;
	for (int entry = 0; entry < TRAPS; entry++) {
		for (int exit = 0; exit < TRAPS; exit++) {
			struct history **history = &calibration->histories[entry][exit];

			if (*history || !calibration->stubs.attached[entry][exit])
				continue;
			*history = xcalloc((size_t)sets * MAX_VALUES, sizeof(**history));
			for (unsigned set = 0; set < sets; set++) {
				measure_first(calibration, entry, exit);
				if (sets > 1)
					cpu_counters_turn(probes);
				calibration_apply(calibration);
			}
			if (!calibration->histories[entry][exit]->count)
				return fail("cannot calibrate: the probes on an empty function do "
					    "not fire");
		}
	}
	return 0;
}

/* The most calls that have ended on one CPU since the last round. */
static uint64_t most_calls(const struct calibration *calibration)
{
	const struct probes *probes = calibration->stubs.probes;
	uint64_t most = 0;

	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++)
		most = MAX(most, probes->arrays.cpus[cpu].ended - calibration->ended[cpu]);
	return most;
}

/* The next in turn of the CPUs on which many calls have ended, or -1. */
static int busy_cpu(struct calibration *calibration, const cpu_set_t *allowed)
{
	const struct probes *probes = calibration->stubs.probes;
	uint32_t cpus = probes->settings->cpus;
	uint64_t most = most_calls(calibration);

	for (uint32_t step = 1; step <= cpus; step++) {
		uint32_t cpu = (calibration->cpu + step) % cpus;

		if (probes->arrays.cpus[cpu].ended - calibration->ended[cpu] >=
			    MAX(most / 2, BUSY_CALLS) &&
		    CPU_ISSET(cpu, allowed))
			return (int)(calibration->cpu = cpu);
	}
	return -1;
}

static void measure_cold(struct calibration *calibration, enum trap entry, enum trap exit)
{
	struct stub_call stub = stubs_probed(&calibration->stubs, entry, exit, 0);
	int64_t warm = MAX(calibration_cost(calibration, entry, exit), 1);
	uint64_t start = now_ns();

	stub.function(stub.argument);
	calibration->cold.rounds[calibration->cold.count++ % KEPT_ROUNDS].whole =
		(int64_t)(now_ns() - start) * 100 / warm;
}

static void end_round(struct calibration *calibration)
{
	const struct probes *probes = calibration->stubs.probes;

	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++)
		calibration->ended[cpu] = probes->arrays.cpus[cpu].ended;
	calibration->last_round = now_ns();
}

static void measure_all(struct calibration *calibration, bool cold)
{
	for (int entry = 0; entry < TRAPS; entry++) {
		for (int exit = 0; exit < TRAPS; exit++) {
			if (!calibration->histories[entry][exit])
				continue;
			if (cold)
				measure_cold(calibration, entry, exit);
			cold = false;
			measure_pair(calibration, entry, exit);
		}
	}
	end_round(calibration);
}

/* CPUs differ, by what shares their core. Returns the CPU time that it took. */
static uint64_t calibrate_on_busy_cpu(struct calibration *calibration)
{
	volatile struct control *control = calibration->stubs.probes->control;
	cpu_set_t allowed, there;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	int cpu = busy_cpu(calibration, &allowed);

	if (cpu >= 0) {
		CPU_ZERO(&there);
		CPU_SET(cpu, &there);
		sched_setaffinity(0, sizeof(there), &there);
		control->preemption.length = 0;
		control->preemption.cpu = cpu;
		control->preemption.start = now_ns();
	}
	uint64_t before = cpu_time_ns(CLOCK_THREAD_CPUTIME_ID);

	measure_all(calibration,
		    cpu < 0 && now_ns() - calibration->last_round > COLD_STEPS << COLD_STEP_BITS);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	uint64_t spent = cpu_time_ns(CLOCK_THREAD_CPUTIME_ID) - before;

	if (cpu >= 0)
		control->preemption.length = spent;
	return spent;
}

uint64_t calibration_tend(struct calibration *calibration)
{
	uint64_t now = now_ns(), spent = 0;

	if (now < calibration->due)
		return calibration->due;
	if (!calibration->began) {
		calibration->began = now;
		end_round(calibration);
	}
	if (most_calls(calibration) || now - calibration->last_round > SECOND)
		spent = calibrate_on_busy_cpu(calibration);
	/* Often at first, as many runs are short, and soon for no more than a hundredth of the
	 * time. */
	uint64_t pause = MAX(MIN((now - calibration->began) / 4, MAX(LONGEST_PAUSE, 100 * spent)),
			     MAX(SHORTEST_PAUSE, 20 * spent));

	return calibration->due =
		       now_ns() + (calibration->stubs.probes->settings->budget ? SECOND : pause);
}

int64_t calibration_cost(const struct calibration *calibration, enum trap entry, enum trap exit)
{
	const struct history *history = calibration->histories[entry][exit];

	return history ? RECENT(history, whole, KEPT_ROUNDS, 50) - calibration->nesting[entry][exit]
		       : 0;
}

int64_t calibration_nesting(const struct calibration *calibration, enum trap entry, enum trap exit)
{
	return calibration->nesting[entry][exit];
}

double calibration_cold_factor(const struct calibration *calibration)
{
	return fmax((double)RECENT(&calibration->cold, whole, KEPT_ROUNDS, 50) / 100, 1);
}

struct doubt calibration_doubt(const struct calibration *calibration, enum trap entry,
			       enum trap exit, uint32_t v)
{
	const struct probes *probes = calibration->stubs.probes;

	if (!calibration->histories[entry][exit])
		return (struct doubt){};
	const struct history *history = history_of(calibration, entry, exit, v);
	int64_t floor = RECENT(history, floor, KEPT_ROUNDS, 50),
		whole = RECENT(history, whole, KEPT_ROUNDS, 50),
		spread = RECENT(history, spread, KEPT_ROUNDS, 50),
		drift = RECENT(history, floor, KEPT_ROUNDS, 90) -
			RECENT(history, floor, KEPT_ROUNDS, 10),
		whole_drift = RECENT(history, whole, KEPT_ROUNDS, 90) -
			      RECENT(history, whole, KEPT_ROUNDS, 10);
	bool steady = v && !spread;

	if (steady && (!floor || probes->plan->events->at[v].attr.exclude_kernel))
		return (struct doubt){};
	/* Even a steady count of the kernel's work differs a little from site to site. */
	uint64_t own =
		steady ? floor / STEADY_SHARE : (int64_t)floor_error(floor, MAX(drift, spread));

	return (struct doubt){
		own, steady ? 0 : (uint64_t)(COLD_DOUBT * (double)MIN(floor, whole / 4)),
		steady ? 1.0 / STEADY_SHARE
		       : fmax(NESTED_DOUBT, (double)whole_drift / 2 / fmax((double)whole, 1))
	};
}

/* A kind of trap may have been timed only in a pair with another. */
int64_t calibration_trap_cost(const struct calibration *calibration, enum trap trap)
{
	int64_t cost = calibration_cost(calibration, trap, trap);

	for (int other = 0; other < USER_TRAPS && !cost; other++)
		cost = calibration_cost(calibration, other, trap)
			       ?: calibration_cost(calibration, trap, other);
	return MAX(cost, 0) / 2;
}
