/* Puts together what a call of trace --tree had inside, from the records that come before its row.
 */
#pragma once

#include "profile/occurrence.h"

/* What few have. */
struct nested_values {
	uint32_t valid;
	uint64_t values[MAX_VALUES];
	shown_list_t shown;
};

/* A call, or a time for which the thread did not run. */
struct nested_call {
	const char *name; /* of a block, the kernel's function or NULL */
	uint64_t start, end;
	uint64_t time; /* of one that was not measured, that of what it has inside */
	struct nested_values *more;
	uint32_t size; /* of its subtree, with itself */
	uint16_t depth;
	uint8_t reason : 4, role : 3, cut_short : 1;
};

typedef ARRAY(struct nested_call) nested_calls_t;

struct call_tree {
	nested_calls_t nested; /* each comes before those inside it */
	uint64_t lost;
	bool known; /* otherwise there may have been any calls */
};

/* Whether more has been subtracted for measuring than is left. */
static inline bool time_is_noise(uint64_t time, uint64_t elapsed)
{
	return elapsed > 2 * time;
}

static inline bool row_is_noise(const struct traced_call *row)
{
	const struct call_record *record = row->record;

	return row->inside && (row->inside->nested.count || row->inside->lost) &&
	       record->reason == MEASURED &&
	       time_is_noise(record->values[0], record->end - record->start);
}

/* With `only_counts`, its trees have only their losses. */
struct call_trees *call_trees_new(bool only_counts);
void call_trees_add(struct call_trees *trees, const struct traced_call *inner);
struct call_tree call_trees_take(struct call_trees *trees, const struct traced_call *row);
void call_trees_free(struct call_trees *trees);
void call_tree_free(struct call_tree *tree);

#define EACH_CHILD(child, first, end)                                                              \
	for (const struct nested_call *child = (first); child < (end); child += child->size)
