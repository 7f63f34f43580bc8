/* The branches of one function, and how they went. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/array.h"

enum branch_kind {
	BRANCH_CONDITIONAL,
	BRANCH_JUMP,
	BRANCH_CALL,
	BRANCH_KINDS
};

struct goal {
	char *name;
	uint64_t count;
};

struct branch {
	int64_t offset, to,
		next; /* from the function's start: itself, and where it goes if taken and if not */
	enum branch_kind kind; /* a jump or a call is an indirect one */
	char *file, *source;   /* or NULL */
	int line;
	bool unseen;		/* it could not be counted */
	bool lacks_predictions; /* the CPU does not record them */
	uint64_t taken, not_taken, changes, mispredicted;
	ARRAY(struct goal) goals; /* of an indirect one */
};

/* By offset. */
typedef ARRAY(struct branch) branches_t;

extern const char *const branch_kinds[BRANCH_KINDS];

struct branch *branches_at(const branches_t *branches, int64_t offset);
void branch_add_goal(struct branch *branch, const char *name, uint64_t count);
/*
 * Counts a record of the CPU: code ran straight from `start`, and jumped at `end`. Returns the
 * number of branches that it fell through, and the first of them.
 */
size_t branches_take(const branches_t *branches, int64_t start, int64_t end, bool mispredicted,
		     size_t *first);
void branches_merge(branches_t *into, const branches_t *from);
void branches_free(branches_t *branches);
