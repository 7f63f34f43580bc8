/* Opens the run's events on each CPU for the BPF map, and has their sets take turns. */
#include "backend/bpf/counters.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/bpf/calibration.h"
#include "counter/counter.h"
#include "counter/pmu.h"
#include "counter/sets.h"
#include "support/system.h"

struct cpu_counters {
	uint64_t began, turn_began, calls_before; /* the last is of the turn too */
	size_t count;
	int fds[]; /* by value and CPU, or -1 */
};

static int open_event(struct probes *probes, uint32_t v, const cpu_set_t *online)
{
	const struct event *event = &probes->plan->events->at[v];
	int opened = 0, error = ENODEV;

	if (event->attr.type >= PERF_TYPE_MAX && pmu_is_shared(event->attr.type))
		return fail("%s counts for a whole package or device, so it cannot be charged to a "
			    "call. Use perf stat -a for it",
			    event->name);
	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++) {
		uint32_t index = v * probes->settings->cpus + cpu;

		if (!CPU_ISSET(cpu, online))
			continue;
		int fd = probes->counters->fds[index] = counter_open(event, (int)cpu);

		if (fd >= 0 && !bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.counters), &index,
						    &fd, BPF_ANY)) {
			opened++;
			continue;
		}
		error = errno;
		if (!counter_is_elsewhere(error, (int)cpu))
			return counter_explain(event, error);
	}
	return opened ? 0 : counter_explain(event, error);
}

static void switch_set(const struct probes *probes, bool on)
{
	for (size_t i = 0; i < probes->counters->count; i++)
		if (probes->counters->fds[i] >= 0 &&
		    probes->plan->events->at[i / probes->settings->cpus].set == probes->set + 1)
			counter_switch(probes->counters->fds[i], on);
}

void cpu_counters_turn(struct probes *probes)
{
	switch_set(probes, false);
	probes->control->turn++;
	probes->set = (probes->set + 1) % sets_count(probes->plan->events);
	switch_set(probes, true);
}

static uint64_t calls_so_far(const struct probes *probes)
{
	uint64_t calls = 0;

	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++)
		calls += probes->arrays.cpus[cpu].ended;
	/* The counts are not atomic, so some are lost. */
	return calls - MIN(calls, probes->status->calibration_calls);
}

uint64_t cpu_counters_tend(struct probes *probes)
{
	struct cpu_counters *counters = probes->counters;

	if (!probes->settings->turns)
		return UINT64_MAX;
	uint64_t now = now_ns(), calls = calls_so_far(probes),
		 in_turn = calls - MIN(calls, counters->calls_before);

	counters->began = counters->began ?: now;
	if (turn_is_over(in_turn, probes->plan->shows_intervals &&
						  now - counters->turn_began > LONGEST_SHOWN_TURN
					  ? 0
					  : calls)) {
		cpu_counters_turn(probes);
		calibration_apply(probes->calibration);
		counters->turn_began = now = now_ns();
		counters->calls_before = calls_so_far(probes);
	}
	return now +
	       MIN(MAX((now - counters->began) / 32, MILLISECOND / 2), LONGEST_SHOWN_TURN / 2);
}

int cpu_counters_open(struct probes *probes)
{
	size_t count = (size_t)probes->settings->values * probes->settings->cpus;
	cpu_set_t online;

	probes->counters = xcalloc(1, sizeof(*probes->counters) + count * sizeof(int));
	probes->counters->count = count;
	memset(probes->counters->fds, -1, count * sizeof(int));
	online_cpus(&online);
	/* Backwards, so that the first set stays on. The events of no set come before all. */
	for (unsigned sets = sets_count(probes->plan->events), i = 0; i <= sets; i++) {
		unsigned set = i ? sets + 1 - i : 0;

		for (uint32_t v = 1; v < probes->settings->values; v++)
			if (v != probes->settings->off_cpu && v != probes->settings->stand_in &&
			    probes->plan->events->at[v].set == set &&
			    open_event(probes, v, &online))
				return -1;
		probes->set = set ? set - 1 : 0;
		if (set > 1)
			switch_set(probes, false);
	}
	return 0;
}

void cpu_counters_close(struct probes *probes)
{
	for (size_t i = 0; probes->counters && i < probes->counters->count; i++)
		if (probes->counters->fds[i] >= 0)
			close(probes->counters->fds[i]);
	free(probes->counters);
}
