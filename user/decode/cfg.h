/* The flow of control among the instructions of one function. */
#pragma once

#include "decode/code.h"

struct edge {
	struct node *to;
	bool taken;  /* rather than fallen through */
	bool back;   /* closes a loop */
	bool kept;   /* and a pass goes on round it */
	bool enters; /* a pass begins on it */
};

struct node {
	const struct insn *insn;
	ARRAY(struct edge) edges;
	ARRAY(struct node *) sources;
	bool hidden_entry; /* no direct flow leads here: a case of a switch, or a landing pad */
	bool doomed;	   /* every way on ends in a call that never returns, such as abort() */

	/* What the source says. */
	bool wanted, begins, foreign; /* of the lines; starts a statement of theirs; or of others */

	bool restarts; /* that statement is their first, or a copy of it */

	/* Worked out by span_sites.c. */
	bool inside, seen, after, before, continues, may_be_open, may_be_closed;
	bool in_own_loop; /* one that a pass goes round */
};

struct cfg {
	ARRAY(struct node) nodes;   /* by address */
	ARRAY(struct node *) order; /* each before those that its forward edges lead to */
};

void cfg_build(struct cfg *cfg, const struct function_code *code);
void cfg_free(struct cfg *cfg);
struct node *cfg_at(const struct cfg *cfg, uint64_t address);

/*
 * Sets `seen` on just the nodes of one round of the loop that a back edge closes. No other back
 * edge is followed: an outer loop with a copy of this one's test jumps into its middle.
 */
void cfg_mark_loop(const struct cfg *cfg, struct node *latch, struct node *head);
