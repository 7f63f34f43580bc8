/* What the files of the engine share. Those that return a time are to be called again by then. */
#pragma once

#include "run/run.h"
#include "support/diag.h"

/* run.c: from here a signal waits to be seen. */
void run_hold_interrupt(void);

/* events.c: fills in the run's events and their minimums. */
int events_choose(struct run *run);
/* Once the targets are known, notes what following their tail calls costs hooks. */
void events_weigh_tail_calls(struct run *run);

/* metrics.c: adds the events of -M, each with that modifier. */
int metrics_add(const struct request *request, struct events *events, const char *modifier,
		struct strings *notes);
/* Has the events take turns if they must. Those with a minimum decide on every call, and stay on.
 */
void metrics_make_sets(struct events *events, const uint64_t *minimums, struct strings *notes);

/* scope.c: finds the programs and the processes whose calls count, before the command is forked. */
int scope_find(struct run *run);
/* Once the targets are known, decides on children and refuses what probes would kill. */
int scope_settle(struct run *run);

/* process_notes.c: the first puts it at the head of the notes if the command died of a signal. */
void run_note_ending(struct run *run);
void run_note_processes(struct run *run);

/* disturbance.c */
void disturbance_start(struct run *run);
uint64_t disturbance_tend(struct run *run);
void disturbance_collect(struct run *run, struct profile *profile);

/* indirect.c: the second may begin to measure early, and the third then drops those results. */
bool indirect_is_followed(const struct run *run);
void indirect_start(struct run *run);
void indirect_end_warm_up(struct run *run);
uint64_t indirect_tend(struct run *run);
void indirect_stop(struct run *run);

/* sampled.c: the first finds what is annotated or counted, and the second completes the result. */
int sampled_find_functions(struct run *run);
void sampled_finish(struct run *run, struct profile *total);

/* follow.c */
void follower_prepare(struct run *run);
uint64_t follower_tend(struct run *run);
void follower_stop(struct run *run);
void follower_collect(struct run *run, struct profile *profile, uint64_t end);
void follower_free(struct follower *follower);

static inline bool target_has_breakpoints(const struct target *target)
{
	return target->object && target->backend != &hook_backend;
}
