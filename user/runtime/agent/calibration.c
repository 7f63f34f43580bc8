/* What the way from a function to its marks costs, in each event of the run. */
#include <string.h>
#include <sys/param.h>

#include "runtime/agent/session.h"

static void read_all(struct counters *counters, struct reading *reading)
{
	reading->valid = 1;
	if (counters->count)
		reading->valid |= counters_read(counters, true, reading->values, &reading->lag);
	reading->values[0] = clock_ns();
}

struct cost agent_least_cost(agent_work *work, void *context, int rounds)
{
	uint32_t values = MIN(given_plan->values, MAX_VALUES), held = 0, errors[MAX_VALUES];
	struct counters counters = { .held = &held };
	struct cost least = {};

	/* The run may not have begun, so the thread has no counters of its own yet. */
	counters_open(&counters, given_plan->events, values, &given_plan->kinds, errors);
	for (int round = 0; round < rounds; round++) {
		struct reading before = {}, after = {};

		read_all(&counters, &before);
		if (!work(context))
			break;
		read_all(&counters, &after);
		uint32_t valid = before.lag == after.lag ? before.valid & after.valid : 1;

		for (uint32_t v = 0; v < values; v++) {
			uint64_t value = after.values[v] - before.values[v];

			if (valid >> v & 1 && (!(least.valid >> v & 1) || value < least.values[v]))
				least.values[v] = value;
		}
		least.valid |= valid;
	}
	counters_close(&counters, true, true);
	return least;
}

void agent_set_mark_cost(const struct cost *with, const struct cost *without, uint32_t marks)
{
	memset(mark_cost, 0, sizeof(mark_cost));
	for (uint32_t v = 0; v < MAX_VALUES; v++) {
		if ((with->valid & without->valid) >> v & 1 && with->values[v] > without->values[v])
			mark_cost[v] = (with->values[v] - without->values[v] + marks / 2) / marks;
	}
	mark_cost[first_state()] = mark_cost[0];
}
