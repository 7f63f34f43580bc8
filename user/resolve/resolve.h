/* Turns what the user wrote into targets. */
#pragma once

#include "binary/inlined.h"
#include "process/program.h"
#include "resolve/functions.h"
#include "resolve/spec.h"
#include "sites/target.h"

struct resolver {
	struct catalog catalog;
	ARRAY(struct program) programs; /* of -p, -t or the command */
	enum return_mode returns;
	bool confined; /* probes will go into those programs only */
	bool counters; /* more than time is measured */
	enum {
		BRANCHES_IGNORED,
		BRANCHES_PROBED,
		BRANCHES_BY_HARDWARE
	} branches;
	const char *whole_only; /* what is asked for that takes no spans, or NULL */
	unsigned callees;	/* how many levels of them to add */
	struct strings notes;	/* what a reader of the results should know */
};

/* What a target matches in one object, or in the kernel. */
struct found {
	struct object *object;
	struct functions functions;
	inlined_list_t inlined;
};

typedef ARRAY(struct found) found_list_t;

/* Reports why, if it finds nothing. */
int resolver_find(struct resolver *resolver, const char *text, found_list_t *found);
void found_free(found_list_t *found);

/* Fills in a target. Returns NULL, or why the function cannot be probed. */
const char *resolver_place(struct resolver *resolver, struct object *object,
			   const struct function *function, bool named, struct target *target);

/* The same, for the function whose symbol is at an address. */
const char *resolver_place_at(struct resolver *resolver, struct object *object, uint64_t address,
			      bool named, struct target *target);

/* Adds the target of a spec that is not of SPEC_FUNCTIONS. */
int resolver_add_span(struct resolver *resolver, const struct spec *spec, struct targets *targets);

/* Whether inlined calls are to be measured: those of a name are, and not those of a wide glob. */
bool found_wants_inlined(const struct found *found);
/* Adds the inlined calls to the targets from `first` on, or gives them targets of their own. */
int resolver_add_inlined(struct resolver *resolver, const struct found *found,
			 struct targets *targets, size_t first);
/* Adds a target for each function that the texts match. */
int resolver_add(struct resolver *resolver, const struct strings *texts, struct targets *targets);
void resolver_add_callees(struct resolver *resolver, struct targets *targets);
void resolver_free(struct resolver *resolver);
