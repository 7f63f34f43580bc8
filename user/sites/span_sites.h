/*
 * Places the probes for passes through some instructions of a function. A pass begins at one of
 * their statements, and lasts while control can still come to any of them without going round a
 * loop that has other statements too.
 */
#pragma once

#include "decode/cfg.h"
#include "sites/target.h"

struct span_placer {
	struct target *target;
	const struct function_code *code;
	int copy;	      /* tells the inlined copies in one function apart */
	bool approximate;     /* instructions of other lines count too, or some of these do not */
	bool may_be_unrolled; /* so that one pass does the work of several in the source */
};

/* These return NULL, or why it cannot be done. */
const char *span_place(struct span_placer *placer, struct cfg *cfg);
const char *span_add_site(struct span_placer *placer, const struct insn *insn, unsigned flags,
			  struct guard guard);

/* Makes each call of the function abandon the pass that an earlier call left open. */
const char *span_guard_entries(struct span_placer *placer);
