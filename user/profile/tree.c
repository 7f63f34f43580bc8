/* Puts rows in the order of a call tree. */
#include "profile/tree.h"

#include <libiberty/hashtab.h>
#include <string.h>

/* A row whose callees are being placed. */
struct open_row {
	size_t index, at; /* among the profile's rows, and among the ordered ones */
	char *path;
	size_t next;
};

struct walk {
	struct profile *profile;
	bool *placed;
	htab_t shown; /* the subjects of the first `noted` ordered rows */
	size_t noted;
	ARRAY(struct row) ordered;
	ARRAY(struct open_row) open;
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

/* Rows whose path could not be stored go last. */
static int compare_callers(const char *a, const char *b)
{
	return COMPARE(!a, !b) ?: strcmp(a ?: "", b ?: "");
}

/* Each set of labels has a tree of its own. Roots go by their weight alone. */
static int compare_place(const struct row *row, const char *parent, const labels_t *labels)
{
	return compare_callers(row->parent, parent)
		       ?: parent && *parent ? labels_compare(&row->labels, labels)
					    : 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare_place(a, b->parent, &b->labels) ?: row_compare_weights(a, b);
}

static size_t first_under(const struct profile *profile, const char *path, const labels_t *labels)
{
	size_t low = 0, high = profile->rows.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_place(&profile->rows.at[middle], path, labels) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void step_into(struct walk *walk, size_t index)
{
	const struct row *row = &walk->profile->rows.at[index];
	char *path = row->parent ? tree_path(row->parent, row->subject->name) : NULL;

	APPEND(walk->open, { index, walk->ordered.count, path,
			     path ? first_under(walk->profile, path, &row->labels) : SIZE_MAX });
	APPEND(walk->ordered, *row);
	walk->placed[index] = true;
}

static void step_out(struct walk *walk)
{
	const struct open_row *open = &walk->open.at[--walk->open.count];

	if (row_is_empty(&walk->profile->rows.at[open->index]) &&
	    walk->ordered.count == open->at + 1) {
		walk->ordered.count = open->at;
		walk->placed[open->index] = false;
	}
	free(open->path);
}

/* Puts a row next, and all that is under it. */
static void place(struct walk *walk, size_t index)
{
	const struct row *rows = walk->profile->rows.at;

	if (!walk->placed[index])
		step_into(walk, index);
	while (walk->open.count) {
		struct open_row *open = &walk->open.at[walk->open.count - 1];
		size_t next = open->next++;

		if (next >= walk->profile->rows.count ||
		    compare_place(&rows[next], open->path, &rows[open->index].labels))
			step_out(walk);
		else if (!walk->placed[next])
			step_into(walk, next);
	}
}

static bool is_shown(struct walk *walk, const struct subject *subject)
{
	for (; walk->noted < walk->ordered.count; walk->noted++)
		*htab_find_slot(walk->shown, walk->ordered.at[walk->noted].subject, INSERT) =
			(void *)walk->ordered.at[walk->noted].subject;
	return htab_find(walk->shown, subject);
}

void tree_order(struct profile *profile)
{
	SCOPED bool *placed = xcalloc(profile->rows.count + 1, sizeof(*placed));
	struct walk walk = { profile, placed,
			     htab_create(1, htab_hash_pointer, htab_eq_pointer, NULL) };

	SORT(profile->rows, compare_rows);
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.at[i];

		place(&walk, i);
		/* A target that was never called still has its row. */
		if (!placed[i] && !row->parent && !row->subject->optional &&
		    !is_shown(&walk, row->subject))
			placed[i] = APPEND(walk.ordered, *row);
	}
	for (size_t i = 0; i < profile->rows.count; i++)
		if (!placed[i])
			row_free(&profile->rows.at[i]);
	htab_delete(walk.shown);
	free(walk.open.at);
	free(profile->rows.at);
	profile->rows = (typeof(profile->rows)){ walk.ordered.at, walk.ordered.count,
						 walk.ordered.capacity };
}
