/* Which events a run measures: those that were asked for, or the defaults of its back end. */
#include <string.h>
#include <sys/param.h>

#include "counter/counter.h"
#include "run/internal.h"
#include "support/numbers.h"

/* The measured processes open the counters, so it is their permissions that matter. */
static enum counting least_permission(const struct request *request)
{
	pids_t below = request->inherit ? processes_below(&request->pids) : (pids_t){};
	enum counting least = request->user	      ? counter_leave_of(0)
			      : counter_sees_kernel() ? COUNTS_KERNEL
						      : COUNTS_USER;

	EACH (pid, request->pids)
		APPEND(below, *pid);
	EACH (tid, request->tids)
		APPEND(below, *tid);
	EACH (pid, below)
		least = MIN(least, counter_leave_of(*pid));
	free(below.at);
	return least;
}

/* Those that a thread can read with no system call. */
static void add_register_events(const struct request *request, struct events *events)
{
	enum counting allowed =
		!request_names_events(request) && counter_registers() == REGISTERS_CHEAP
			? least_permission(request)
			: COUNTS_NOTHING;

	if (allowed)
		events_add(events, allowed == COUNTS_KERNEL ? "cycles,instructions"
							    : "cycles:u,instructions:u");
}

static void add_default_events(const struct request *request, struct events *events,
			       struct strings *notes)
{
	/* A program that counts for itself may do so without root, if only its own code. */
	const char *whose =
		!request->targets.count && request->regions.count && !counter_sees_kernel() ? ":u"
											    : "";

	/* With a probe on each branch, other events would mostly count the probes. */
	if (request_names_events(request) || request->product == PRODUCT_BRANCHES ||
	    request->query.key)
		return;
	bool pmu = counter_works("cycles");

	/* It has the time off the CPU, which is all that a stand-in for cycles tells. */
	if (request->product == PRODUCT_EXPLANATION && !pmu) {
		events_add(events, *whose ? "page-faults:u" : "page-faults");
		return;
	}
	SCOPED char *list = pmu ? concat("cycles", whose, ",instructions", whose, NULL)
				: concat(counter_substitute(), whose, NULL);

	if (pmu || counter_works(list))
		events_add(events, list);
	if (!pmu && counter_works(list)) {
		events->at[events->count - 1].per_ns = counter_substitute_rate();
		APPEND(*notes,
		       formatted("this machine has no PMU, so %s stands in for cycles", list));
	}
	/* Instructions tell more work from slower work. */
	if (request->product == PRODUCT_EXPLANATION)
		events_add(events, counter_works("cache-misses") ? "cache-misses,page-faults"
								 : "page-faults");
	/* Last, as the first event leads the report and is the one of --folded. */
	if (request->callees && !request->off_cpu && !request->regions.count)
		events_add(events, "off-cpu");
}

static int choose_minimum(const char *text, const struct events *events, uint64_t *minimums)
{
	const char *equals = strrchr(text, '='), *value = equals ? equals + 1 : text;
	SCOPED char *name = equals ? xstrndup(text, equals - text) : xstrdup("time");

	for (size_t v = 0; v < events->count; v++) {
		if (strcmp(events->at[v].name, name) != 0)
			continue;
		if (strcmp(events->at[v].unit, "ns") != 0)
			return parse_number(value, &minimums[v])
				       ? 0
				       : fail("--min %s takes a whole number, not '%s'", name,
					      value);
		return parse_duration(value, equals ? 1 : 0, &minimums[v])
			       ? 0
			       : fail("--min takes a time with its unit, such as 1ms, not '%s'",
				      value);
	}
	return fail("--min names %s, which is not measured. Add -e %s", name, name);
}

static int add_asked(const struct request *request, struct events *events)
{
	events_add(events, "time");
	EACH (list, request->event_lists)
		if (events_add(events, *list))
			return -1;
	return request->off_cpu ? events_add(events, "off-cpu") : 0;
}

static int choose_sampled(struct run *run)
{
	if (add_asked(run->request, &run->sampled))
		return -1;
	const struct event *event = &run->sampled.at[1];

	if (run->sampled.count != 2 || event->kind != EVENT_COUNTER ||
	    event->attr.type == PERF_TYPE_TRACEPOINT)
		return fail(
			"events takes one perf event, such as -e page-faults, and no tracepoint");
	run->plan.period = run->request->period ?: sampler_period(event);
	if (run->plan.period > 1 && !run->request->period)
		APPEND(run->resolver.notes,
		       formatted("printing one row in %s of %s. -c changes that",
				 format_count((int64_t)run->plan.period).text, event->name));
	return events_add(&run->events, "time");
}

static int choose_profiled(struct run *run)
{
	if (add_asked(run->request, &run->sampled) ||
	    (run->sampled.count == 1 && events_add(&run->sampled, "cpu-clock")))
		return -1;
	if (run->sampled.count != 2 || run->sampled.at[1].kind != EVENT_COUNTER ||
	    run->sampled.at[1].attr.type == PERF_TYPE_TRACEPOINT)
		return fail("samples are of one perf event, such as -e page-faults, and of no "
			    "tracepoint");
	return events_add(&run->events, "time");
}

int events_choose(struct run *run)
{
	const struct request *request = run->request;

	if (request->product == PRODUCT_SAMPLES)
		return choose_profiled(run);
	if (request->product == PRODUCT_OCCURRENCES)
		return choose_sampled(run);
	if (add_asked(request, &run->events))
		return -1;
	bool in_process = run->planner.chosen == &hook_backend || !request->targets.count;

	if (request->metric_groups.count &&
	    metrics_add(request, &run->events,
			in_process && least_permission(request) == COUNTS_USER ? ":u" : "",
			&run->resolver.notes))
		return -1;
	/* Counters would make each inner call many times as costly to record. */
	bool only_time = request->product == PRODUCT_CALLS && request->tree;

	if (!only_time &&
	    (run->planner.chosen == &hook_backend || (request->language && in_process)))
		add_register_events(request, &run->events);
	else if (!only_time)
		add_default_events(request, &run->events, &run->resolver.notes);
	if (request->product == PRODUCT_EXPLANATION && request->targets.count)
		events_add(&run->sampled, "cpu-clock");
	if (request_samples(request))
		events_add(&run->sampled, counter_for_samples(&run->events));
	EACH (text, request->minimums)
		if (choose_minimum(*text, &run->events, run->minimums))
			return -1;
	/* A program's own regions open all events at once. */
	if (request_names_events(request) && (request->targets.count || !request->regions.count))
		metrics_make_sets(&run->events, run->minimums, &run->resolver.notes);
	return 0;
}

static bool has_only_default_counters(const struct run *run)
{
	for (size_t v = 1; v < run->events.count; v++)
		if (run->minimums[v])
			return false;
	return !request_names_events(run->request) && run->events.count > 2;
}

void events_weigh_tail_calls(struct run *run)
{
	struct events *events = &run->events;
	size_t others = tails_count_others(&run->resolver.tails);

	if (!others)
		return;
	if (run->planner.scope.running && has_only_default_counters(run)) {
		APPEND(run->resolver.notes,
		       formatted("only time is measured, as counters would slow each function that "
				 "tail calls lead to. For them, give -e %s,%s",
				 events->at[1].name, events->at[2].name));
		while (events->count > 1)
			free(events->at[--events->count].name);
	}
	if (!counters_see_each_step(events) || run->request->budget > 0)
		APPEND(run->resolver.notes,
		       formatted("tail calls lead to %s other function%s. Hooks there add a few "
				 "cycles to each call, and that is not subtracted from the callers",
				 format_count((int64_t)others).text, plural((int64_t)others)));
}
