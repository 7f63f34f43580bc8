/* What the files of the Python agent share. They run only with the GIL, which guards their state.
 */
#pragma once

#include "runtime/agent/session.h"
#include "runtime/python/api.h"

/* A code object that the agent holds on to. */
struct known_code {
	object *code;
	struct funcstat_region *region; /* or NULL */
};

/* codes.c: the first returns NULL for one that is not known. */
const struct known_code *code_find(object *code);
bool code_keep(object *code, struct funcstat_region *region);
size_t codes_count(void);
/* `before` may be NULL. */
void codes_forget(void (*before)(object *code));

/* names.c: as a code object first runs, gives its region if it is wanted. */
struct funcstat_region *code_meet(object *code);
/* Posts the functions in a code object that has those globals, with its own. */
void code_describe(object *code, object *globals);
/* Whether calls on one thread can interleave, so that only their frames tell them apart. */
extern bool has_greenlets;

/* How calls are seen. */
struct events {
	/* `helpers` are the globals of helpers.py. Returns NULL, or why not. */
	const char *(*start)(object *helpers);
	void (*stop)(void);
};

extern const struct events by_monitoring, by_profiling;

enum {
	LOOP_STEPS = 200
};

/* agent.c: of one of helpers.py's loops. */
struct cost cost_of_loop(object *helpers, const char *name);
/* Only a KeyboardInterrupt or the like, in a command, is left raised. */
void start_session(const char *socket, bool running);
/* Once funcstat has gone: takes all of the agent out. */
void end_session(void);
