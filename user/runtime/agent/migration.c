/* Moves open regions with a virtual thread. They keep their time, and only their own counts. */
#include <stdlib.h>
#include <string.h>

#include "runtime/agent/session.h"

struct suspended {
	uint32_t generation, depth, excess;
	struct reading reading;
	struct inner_log inner;
	struct open_region open[];
};

struct suspended *regions_suspend(void)
{
	struct thread *thread = current;

	if (!thread || !thread->depth)
		return NULL;
	struct suspended *suspended =
		malloc(sizeof(*suspended) + thread->depth * sizeof(*thread->open));

	if (suspended) {
		*suspended = (struct suspended){ thread->generation, thread->depth, thread->excess,
						 .inner = thread->inner };
		read_outward(thread, &suspended->reading);
		memcpy(suspended->open, thread->open, thread->depth * sizeof(*thread->open));
		thread->inner = (struct inner_log){};
	}
	thread->depth = thread->excess = 0;
	return suspended;
}

/* Makes it what this thread would have read, had it never run anything else. */
static void shift(struct reading *reading, const struct reading *then, const struct reading *now)
{
	for (uint32_t v = 1; v < MAX_VALUES; v++)
		reading->values[v] += now->values[v] - then->values[v];
	reading->lag += now->lag - then->lag;
	reading->valid &= then->valid & now->valid;
}

void regions_resume(struct suspended *suspended)
{
	struct reading now = {};

	regions_migrate = true;
	if (!suspended)
		return;
	set_busy(true);
	struct thread *thread = agent_is_over() || LOAD(arena->generation) != suspended->generation
					? NULL
				: current && current->generation == suspended->generation
					? current
					: thread_renew(suspended->generation);

	inner_release(thread ? &thread->inner : &suspended->inner);
	if (thread) {
		thread->inner = suspended->inner;
		thread->depth = suspended->depth;
		thread->excess = suspended->excess;
		memcpy(thread->open, suspended->open, thread->depth * sizeof(*thread->open));
		read_inward(thread, &now);
	}
	for (uint32_t i = 0; thread && i < thread->depth; i++) {
		shift(&thread->open[i].start, &suspended->reading, &now);
		shift(&thread->open[i].before, &suspended->reading, &now);
	}
	set_busy(false);
	free(suspended);
}
