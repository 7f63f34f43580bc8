/* The code with which a trampoline counts or records a call, and decides whether the runtime is
 * needed. */
#pragma once

#include "backend/hooks/codegen/emit.h"
#include "hook_results.h"

#define IN_EVENT(field) (HOOK_EVENTS_AT + offsetof(struct hook_event, field))

struct tally_test {
	bool counts; /* a call of the target. Otherwise it is of an exit */
	uint32_t target;
	bool flags_are_dead;
	bool running; /* the process was, and has no thread-local storage for it */

	/* With a recorder, any site `counts`. It writes this event, unless it needs the runtime. */
	bool records, gated_inside, gated_outside;
	uint32_t event;

	/* Filled in as it is emitted. */
	size_t failures[5], failure_count;
	unsigned steps; /* instructions on the way to the runtime */
};

/*
 * The first goes on unless the call is to be timed, or a timed one may end here. Then it leads to
 * the second. Both leave all registers as they were, and all flags that are not dead.
 */
void emit_tally_test(struct emitter *emitter, struct tally_test *test);
void emit_tally_failed(struct emitter *emitter, struct tally_test *test);

/* The first and last instructions of a function that is called through a pointer. */
void emit_landing_pad(struct emitter *emitter);
void emit_return(struct emitter *emitter);
