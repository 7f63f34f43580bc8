/*
 * Plans hooks: which instructions move to trampolines, and which jumps take their place. Nothing
 * here touches a process.
 */
#pragma once

#include "decode/code.h"
#include "sites/target.h"

enum {
	SMALLEST_PAGE = 4096
};

/* A jump that is written over an object's code. */
struct patch {
	uint64_t at;
	uint64_t copy_of; /* the moved instruction that it leads to, */
	uint64_t relay;	  /* or the patch, if there is space only for a short jump */
};

struct patched_object {
	struct object *object;
	struct range range; /* of all its segments */
	uint64_t dynamic;   /* the address of that section */
	const char *problem;
	struct range text, sequences; /* the second describes those that the kernel restarts */
	uint8_t *ways_in, *uses;      /* for each byte of the text */
	bool knows_pads;	      /* where exceptions land is among the ways in */
	ARRAY(struct insn) moved;
	ARRAY(struct patch) patches;
};

struct patcher {
	ARRAY(struct patched_object *) objects;
	bool attaches;	    /* to processes that are running */
	bool forgets_spans; /* once it has tried them */
};

/* NULL, or why the runtime that a function belongs to would not survive a hook in it. */
const char *patcher_knows_harm(struct object *object, uint64_t function);
/* Fills in the target's sites. Returns NULL, or why the function cannot be hooked. */
const char *patcher_place(struct patcher *patcher, struct target *target,
			  const struct function_code *code);
/* The same, for a function that only tail calls lead to. */
const char *patcher_place_exits(struct patcher *patcher, struct target *target,
				const struct function_code *code);
/* The same for a span, which has its sites already. */
const char *patcher_place_span(struct patcher *patcher, const struct target *target);
void patcher_free(struct patcher *patcher);
