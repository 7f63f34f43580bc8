/* What the agents for Java and Python share. Each has its own copy of libfuncstat's marks. */
#pragma once

#include "agent_board.h"
#include "runtime/libfuncstat/internal.h"

#define UNUSED __attribute__((unused))
#define IN_USE "another funcstat is measuring it"

/* Returns a connection for agent_answer(), or -1 if nobody is there. */
int agent_connect(const char *socket);
/* Takes funcstat's memory. Returns NULL, or why not. */
const char *agent_join(int connection, bool *only_lists);
/* With NULL, all is ready. */
void agent_answer(int connection, const char *problem);
/* Gives that memory back. */
void agent_leave(void);

/* The kernel sees to this if funcstat dies. */
static inline bool agent_is_over(void)
{
	return !(LOAD(arena->owner) & FUTEX_TID_MASK);
}

void agent_post(enum post kind, const char *text);
void agent_add_overhead(uint64_t ns);
/* Whether a function of that class or module could be wanted. */
bool agent_may_want(const char *owner);
bool agent_wants(const char *name);
/* Whether any pattern has matched nothing so far. */
bool agent_lacks_match(void);
/* NULL unless it is wanted. It lasts as long as the process. */
struct funcstat_region *agent_region(const char *name);

/* Takes the way to the agent out of the regions that are open. */
static inline void agent_discount(void)
{
	struct thread *thread = current;

	if (!thread || !thread->depth)
		return;
	struct open_region *open = &thread->open[thread->depth - 1];

	open->unseen.ways++;
	for (uint32_t v = 0; v < thread->values; v++)
		open->overhead[v] += mark_cost[v];
}

struct cost {
	uint64_t values[MAX_VALUES];
	uint32_t valid; /* a bit for each value */
};

/* Returns whether it has run. */
typedef bool agent_work(void *context);

/* calibration.c: the least that `work` takes of each event, in so many rounds. */
struct cost agent_least_cost(agent_work *work, void *context, int rounds);
/* From the same work with so many ways to a mark, and without them. */
void agent_set_mark_cost(const struct cost *with, const struct cost *without, uint32_t marks);

/* migration.c: takes a thread's open regions away, and gives them to another. NULL is none. */
struct suspended *regions_suspend(void);
void regions_resume(struct suspended *suspended);
