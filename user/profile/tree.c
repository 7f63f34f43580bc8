#include "profile/tree.h"

#include <string.h>

struct walk {
	struct profile *profile;
	bool *placed;
	ARRAY(struct row) ordered;
};

char *tree_path(const char *callers, const char *name)
{
	char *path = concat(callers, name, PATH_MARK, NULL);

	for (char *c = path + strlen(callers); c[1]; c++)
		*c = *c == *PATH_MARK ? '?' : *c;
	return path;
}

size_t tree_depth(const struct row *row)
{
	size_t depth = 0;

	for (const char *c = row->parent ?: ""; *c; c++)
		depth += *c == *PATH_MARK;
	return depth;
}

/* Rows that found no room for their path go last. */
static int compare_callers(const char *a, const char *b)
{
	return COMPARE(!a, !b) ?: strcmp(a ?: "", b ?: "");
}

/* Each set of labels has a tree of its own. Roots go by their weight alone. */
static int compare_places(const struct row *a, const struct row *b)
{
	return compare_callers(a->parent, b->parent)
		       ?: a->parent && *a->parent ? labels_compare(&a->labels, &b->labels)
						  : 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare_places(a, b) ?: row_compare_weights(a, b);
}

static size_t first_under(const struct profile *profile, const struct row *place)
{
	size_t low = 0, high = profile->rows.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_places(&profile->rows.at[middle], place) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static void place(struct walk *walk, size_t index, int depth)
{
	const struct profile *profile = walk->profile;
	const struct row *row = &profile->rows.at[index];
	SCOPED char *path = row->parent ? tree_path(row->parent, row->subject->name) : NULL;
	const struct row under = { .parent = path, .labels = row->labels };
	size_t at = walk->ordered.count;

	if (walk->placed[index])
		return;
	APPEND(walk->ordered, *row);
	walk->placed[index] = true;
	for (size_t i = first_under(profile, &under);
	     path && depth < MAX_DEPTH && i < profile->rows.count &&
	     !compare_places(&profile->rows.at[i], &under);
	     i++)
		place(walk, i, depth + 1);
	if (row_is_empty(row) && walk->ordered.count == at + 1) {
		walk->ordered.count = at;
		walk->placed[index] = false;
	}
}

static bool is_shown(const struct walk *walk, const struct subject *subject)
{
	EACH (row, walk->ordered)
		if (row->subject == subject)
			return true;
	return false;
}

void tree_order(struct profile *profile)
{
	SCOPED bool *placed = xcalloc(profile->rows.count + 1, sizeof(*placed));
	struct walk walk = { profile, placed };

	SORT(profile->rows, compare_rows);
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.at[i];

		place(&walk, i, 0);
		/* A target that was never called still has its row. */
		if (!placed[i] && !row->parent && !row->subject->optional &&
		    !is_shown(&walk, row->subject))
			placed[i] = APPEND(walk.ordered, *row);
	}
	for (size_t i = 0; i < profile->rows.count; i++)
		if (!placed[i])
			row_free(&profile->rows.at[i]);
	free(profile->rows.at);
	profile->rows =
		(typeof(profile->rows)){ walk.ordered.at, walk.ordered.count, walk.ordered.room };
}
