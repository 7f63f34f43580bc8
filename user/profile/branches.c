/* Counts a function's branches from hardware records. */
#include "profile/branches.h"

#include <string.h>

const char *const branch_kinds[BRANCH_KINDS] = { "conditional", "jump", "call" };

static int compare_offsets(const void *left, const void *right)
{
	return COMPARE(((const struct branch *)left)->offset,
		       ((const struct branch *)right)->offset);
}

static int compare_goals(const void *left, const void *right)
{
	const struct goal *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: strcmp(a->name, b->name);
}

struct branch *branches_at(const branches_t *branches, int64_t offset)
{
	return SEARCH(*branches, &(struct branch){ offset }, compare_offsets);
}

void branch_add_goal(struct branch *branch, const char *name, uint64_t count)
{
	EACH (goal, branch->goals) {
		if (!strcmp(goal->name, name)) {
			goal->count += count;
			return;
		}
	}
	APPEND(branch->goals, { xstrdup(name), count });
}

size_t branches_take(const branches_t *branches, int64_t start, int64_t end, bool mispredicted,
		     size_t *first)
{
	size_t last;

	for (last = *first = 0; last < branches->count && branches->at[last].offset < end; last++)
		/* Nothing falls through an indirect one, so a record is missing before it. */
		if (branches->at[last].offset < start ||
		    branches->at[last].kind != BRANCH_CONDITIONAL)
			*first = last + 1;
	/* The kernel takes a probed jump in the CPU's place, so what lies after one may not have
	 * run. */
	for (size_t i = *first; i < last; i++)
		if (branches->at[i].unseen)
			*first = last;
	for (size_t i = *first; i < last; i++)
		branches->at[i].not_taken++;
	if (last < branches->count && branches->at[last].offset == end) {
		branches->at[last].taken++;
		branches->at[last].mispredicted += mispredicted;
	}
	return last - *first;
}

void branches_merge(branches_t *into, const branches_t *from)
{
	branches_t known = *into;

	EACH (branch, *from) {
		known.at = into->at;
		struct branch *sum =
			branches_at(&known, branch->offset)
				?: APPEND(*into,
					  { branch->offset, branch->to, branch->next, branch->kind,
					    branch->file ? xstrdup(branch->file) : NULL,
					    branch->source ? xstrdup(branch->source) : NULL,
					    branch->line });

		sum->unseen |= branch->unseen;
		sum->taken += branch->taken;
		sum->not_taken += branch->not_taken;
		sum->changes += branch->changes;
		sum->mispredicted += branch->mispredicted;
		sum->lacks_predictions |= branch->lacks_predictions;
		EACH (goal, branch->goals)
			branch_add_goal(sum, goal->name, goal->count);
		SORT(sum->goals, compare_goals);
	}
	SORT(*into, compare_offsets);
}

void branches_free(branches_t *branches)
{
	EACH (branch, *branches) {
		EACH (goal, branch->goals)
			free(goal->name);
		free(branch->goals.at);
		free(branch->file);
		free(branch->source);
	}
	free(branches->at);
	*branches = (branches_t){};
}
