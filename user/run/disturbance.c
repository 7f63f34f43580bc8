/* How measuring and the machine have disturbed the target, and what that does to the figures. */
#include <math.h>
#include <string.h>

#include "run/internal.h"
#include "support/clock_step.h"
#include "support/system.h"

enum {
	LONG_SLOWED = 300 * MILLISECOND
};

static const char *way_to_cost_less(const struct run *run)
{
	const struct request *request = run->request;

	if (!request->targets.count && request->regions.count)
		return "Measure functions that are called less often";
	if (run->planner.chosen != &hook_backend)
		return run->blank.advice ? "--hook costs far less"
					 : "Measure a function that is called less often, or use "
					   "--max-overhead";
	if (request_counts_all(request))
		return "That is in the times, most of all in those of short functions";
	if (request->budget > 0)
		return "Most of that is for counting the calls, which the budget does not limit";
	return planner_needs_all_times(request) || request->regions.count
		       ? "The figures leave that out"
		       : "The figures leave that out. With --max-overhead 10%, all calls are "
			 "counted "
			 "and only some are timed";
}

/* Probes then keep to the budget, by what they know of their cost. */
static bool has_windows(const struct run *run)
{
	return run->plan.budget > 0 && run->planner.chosen != &hook_backend;
}

void disturbance_start(struct run *run)
{
	struct disturbance *disturbance = &run->disturbance;

	EACH (program, run->resolver.programs)
		if (program->pid)
			APPEND(disturbance->watch.processes, program->pid);
	if (run->plan.command)
		APPEND(disturbance->watch.processes, run->plan.command);
	disturbance->watch.descendants =
		run->plan.command ? !run->plan.no_children : run->plan.inherit;
	disturbance->clock_step = clock_step();
	cpu_watch_start(&disturbance->watch);
}

uint64_t disturbance_tend(struct run *run)
{
	if (!run->slowdown && run->counting && run->plan.budget <= 0 &&
	    session_status(run->session).slowed >= LONG_SLOWED)
		run->slowdown =
			*APPEND(run->resolver.notes,
				formatted("the %ss are slowing the target more than twofold. %s",
					  run->resolver.placer.verb, way_to_cost_less(run)));
	return cpu_watch_tend(&run->disturbance.watch);
}

static void warn_of_slowdown(struct run *run, struct session_status status)
{
	struct slowdown slowdown = slowdown_of(&run->disturbance.total);

	if (has_windows(run) || !slowdown_is_notable(&run->disturbance.total))
		return;
	note("with the %ss the target ran %s%.*f times as long%s. %s",
	     !run->request->targets.count && run->request->regions.count
		     ? "mark"
		     : run->resolver.placer.verb,
	     !slowdown.low	 ? ""
	     : slowdown.is_rough ? "more than "
				 : "at least ",
	     !slowdown.is_rough, slowdown.factor,
	     status.tail_overhead > status.overhead / 2 ? ", mostly where tail calls lead" : "",
	     way_to_cost_less(run));
}

static void describe_clock(const struct run *run, struct profile *profile)
{
	for (size_t v = 0; v < profile->measures.count; v++) {
		const struct measure *measure = &profile->measures.at[v];
		double per_ns = strcmp(measure->unit, "ns") ? measure->per_ns : 1;

		EACH (row, profile->rows)
			row->values[v].step =
				run->disturbance.clock_step > 1
					? (uint64_t)ceil((double)run->disturbance.clock_step *
							 per_ns)
					: 0;
	}
}

/* A thread also loses its CPU inside probes and hooks, and only their running is subtracted. */
static void widen_noise(struct profile *profile, struct cpu_times times)
{
	double waits = times.ran ? (double)times.waited / (double)times.ran : 0;

	EACH (row, profile->rows)
		if (row->values[0].count)
			row->values[0].noise += (uint64_t)(2 * waits * (double)row->subtracted /
							   (double)row->values[0].count);
}

void disturbance_collect(struct run *run, struct profile *profile)
{
	struct disturbance *disturbance = &run->disturbance;
	struct session_status status = session_status(run->session);
	struct cpu_times times = cpu_watch_take(&disturbance->watch);

	describe_clock(run, profile);
	if (!run->counting)
		return;
	disturbance->recent = times.ran ? times : disturbance->recent;
	widen_noise(profile, disturbance->recent);
	struct workload workload = workload_of(profile->duration_ns, times.ran, times.waited,
					       status.overhead - disturbance->overhead);

	workload.is_low = status.overhead_is_low || request_counts_all(run->request);
	disturbance->overhead = status.overhead;
	workload_merge(&disturbance->total, &workload);
	/* Of a whole machine, that tells what the probes took of one CPU, and no more. */
	if (disturbance->watch.processes.count)
		profile->workload = workload;
	if (run->stopped && disturbance->watch.processes.count)
		warn_of_slowdown(run, status);
	else if (run->stopped && run->plan.budget <= 0 && slowdown_is_notable(&disturbance->total))
		note("the probes took about %.0f%% of a CPU. %s",
		     100 * (double)disturbance->total.measuring_ns / (double)disturbance->total.ns,
		     way_to_cost_less(run));
}
