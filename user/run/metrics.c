/* The metric groups of -M, and the sets of events that keep each ratio together. */
#include <string.h>

#include "counter/counter.h"
#include "counter/sets.h"
#include "profile/ratios.h"
#include "run/internal.h"

static int add_group(const char *group, struct events *events, const char *modifier,
		     struct strings *missing)
{
	bool known = false;

	for (const struct ratio_kind *kind = ratio_kinds; kind->over; kind++) {
		if (strcasecmp(kind->group ?: "", group) != 0 || !kind->group)
			continue;
		SCOPED char *pair = concat(kind->under, modifier, ",", kind->over, modifier, NULL);

		known = true;
		if (!counter_works(kind->under) || !counter_works(kind->over))
			APPEND(*missing, xstrdup(kind->name));
		else if (events_add(events, pair))
			return -1;
	}
	return known ? 0
		     : fail("there is no metric group '%s'. There are ipc, branch, cache and tlb",
			    group);
}

int metrics_add(const struct request *request, struct events *events, const char *modifier,
		struct strings *notes)
{
	SCOPED_STRINGS missing = {};

	EACH (list, request->metric_groups) {
		SCOPED_STRINGS groups = text_split_list(*list);

		EACH (group, groups)
			if (add_group(*group, events, modifier, &missing))
				return -1;
	}
	SCOPED char *names = text_join(&missing, missing.count);

	if (missing.count && !counter_works("cycles"))
		return fail("-M needs hardware counters, and this machine has no PMU that may be "
			    "used. See funcstat doctor");
	if (missing.count)
		APPEND(*notes,
		       formatted("this CPU lacks the events of %s, so those ratios are left out",
				 names));
	return 0;
}

static int find_event(const struct events *events, const char *name, const char *modifier)
{
	SCOPED char *spelled = concat(name, modifier, NULL);

	EACH (event, *events)
		if (!strcmp(event->name, spelled))
			return (int)(event - events->at);
	return -1;
}

void metrics_make_sets(struct events *events, const uint64_t *minimums, struct strings *notes)
{
	uint32_t partners[MAX_VALUES] = {}, always = 0;

	for (const struct ratio_kind *kind = ratio_kinds; kind->over; kind++) {
		for (const char *const *modifier = ratio_modifiers; *modifier; modifier++) {
			int over = find_event(events, kind->over, *modifier),
			    under = find_event(events, kind->under, *modifier);

			if (over >= 0 && under >= 0) {
				partners[over] |= 1U << under;
				partners[under] |= 1U << over;
			}
		}
	}
	for (unsigned v = 0; v < events->count; v++)
		always |= minimums[v] ? 1U << v | partners[v] : 0;
	sets_assign(events, always, partners);
	if (sets_count(events) > 1)
		APPEND(*notes,
		       formatted("the PMU cannot count all of these events at once, so %u sets of "
				 "them take "
				 "turns. Each event's figures are exact, of the calls in its turns",
				 sets_count(events)));
}
