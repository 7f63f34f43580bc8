/*
 * Places the probes for passes through some instructions of a function. A pass begins at one of
 * their statements, and lasts while control can still come to any of them without going round a
 * loop that has other statements too.
 */
#pragma once

#include "decode/cfg.h"
#include "sites/target.h"

struct passage {
	struct target *target;
	const struct outline *outline;
	int copy;	  /* tells the inlined copies in one function apart */
	bool approximate; /* instructions of other lines count too, or some of these do not */
};

/* These return NULL, or why it cannot be done. */
const char *passage_place(struct passage *passage, struct graph *graph);
const char *passage_add_site(struct passage *passage, const struct insn *insn, unsigned flags,
			     struct guard guard);

/* Has each call of the function give up the pass that an earlier call left open. */
const char *passage_guard_entries(struct passage *passage);
