/* Turns an object's moved instructions and their sites into finished bytes. */
#pragma once

#include "backend/hooks/codegen/emit.h"

struct placed_site {
	const struct probe_site *site;
	uint32_t target, flags; /* the second take the place of its own */
	enum hook_service service;
	bool compares; /* its flags are dead, and at an exit emit_compare() may be used */
};

struct trampoline_options {
	/*
	 * A counter would see the trampolines' own instructions. Every way through one then has a
	 * hook, so that they can be taken out.
	 */
	bool counted;
	bool tallies, running, records; /* see struct tally_test */
	uint32_t own_target;		/* the runtime's */
};

typedef ARRAY(struct placed_site) placed_sites_t;
typedef ARRAY(struct hook_site) hook_sites_t;

/* A thread that stands at an instruction that a patch overwrites has to go on at its copy. */
struct move {
	uint32_t from, to; /* in the object, and in the trampolines */
};

typedef ARRAY(struct move) moves_t;

int compare_moves(const void *left, const void *right);
int compare_patches(const void *left, const void *right);

struct trampolines {
	struct emitter emitter; /* has the code and its fixups */
	ARRAY(struct hook_patch) patches;
	moves_t moves; /* in order */
	size_t unwind_at;
};

/* Adds to `table` what the runtime is to know of each hook. */
struct trampolines trampolines_make(struct patched_object *patched, placed_sites_t *sites,
				    hook_sites_t *table, struct trampoline_options options);
void trampolines_free(struct trampolines *trampolines);
