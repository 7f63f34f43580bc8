/* The flame graphs of the HTML report. */
#include <math.h>
#include <sys/param.h>

#include "profile/tree.h"
#include "support/text.h"
#include "view/html/html.h"

/* This header needs size_t, so it comes after the others. */
#include <libiberty/hashtab.h>

enum {
	FLAME = 21,
	NARROWEST = 2000, /* of the width */
	WARM = 10,	  /* hues */
	GREEN = 110,
	BLUE = 195
};

/* Leaves its title open. */
static void begin_frame(FILE *file, const char *name, double left, double width, size_t depth,
			int hue)
{
	fprintf(file,
		"<div style='left:%.2f%%;width:%.2f%%;top:%zupx;background:hsl(%u 80%% 72%%)' "
		"title='",
		100 * left, 100 * width, depth * FLAME, hue + htab_hash_string(name) % 35);
	html_text(file, "%s: ", name);
}

static void end_frame(FILE *file, const char *name)
{
	fputs("'>", file);
	html_text(file, "%s", name);
	fputs("</div>\n", file);
}

/* A frame is as wide as its self and its callees, so they always fit on it. */
static double *flame_widths(const struct profile *tree, size_t v, size_t *deepest)
{
	double *widths = xcalloc(tree->rows.count + 1, sizeof(double));
	SCOPED double *below = xcalloc(MAX_DEPTH + 2, sizeof(double));

	for (size_t i = tree->rows.count; i--;) {
		size_t depth = MIN(tree_depth(&tree->rows.at[i]), MAX_DEPTH);

		widths[i] = (double)histogram_self(&tree->rows.at[i].values[v]) + below[depth + 1];
		below[depth + 1] = 0;
		below[depth] += widths[i];
		*deepest = MAX(*deepest, depth);
	}
	widths[tree->rows.count] = below[0];
	return widths;
}

void flames_of_tree(FILE *file, const struct profile *tree, size_t v)
{
	const char *unit = tree->measures.at[v].unit;
	size_t deepest = 0;
	SCOPED double *widths = flame_widths(tree, v, &deepest),
		      *left = xcalloc(MAX_DEPTH + 2, sizeof(double));
	double all = widths[tree->rows.count];

	if (all <= 0)
		return;
	fprintf(file, "<p class=about>The call tree</p><div class=flames style='height:%zupx'>\n",
		(deepest + 1) * FLAME);
	for (size_t i = 0; i < tree->rows.count; i++) {
		const struct row *row = &tree->rows.at[i];
		size_t depth = MIN(tree_depth(row), MAX_DEPTH);

		left[depth + 1] = left[depth];
		left[depth] += widths[i];
		if (widths[i] < all / NARROWEST)
			continue;
		begin_frame(file, row->subject->name, left[depth + 1] / all, widths[i] / all, depth,
			    WARM);
		html_text(file, "%s call%s, total %s, self %s", format_calls(row).text,
			  plural(row_calls(row)), format_statistic(row, v, SUM, unit).text,
			  format_statistic(row, v, SELF, unit).text);
		end_frame(file, row->subject->name);
	}
	fputs("</div>\n", file);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct stack_time *a = left, *b = right;

	return COMPARE(a->state, b->state) ?: named_stack_compare(&a->stack, &b->stack);
}

/* Its state is at depth 0, and its outermost frame at 1. */
static const char *name_at(const struct stack_time *stack, size_t depth)
{
	const struct strings *frames = &stack->stack.frames;

	return !depth			? state_names[stack->state]
	       : depth <= frames->count ? frames->at[frames->count - depth]
					: NULL;
}

static bool share_frames(const struct stack_time *a, const struct stack_time *b, size_t depth)
{
	for (size_t i = 0; i <= depth; i++)
		if (!name_at(b, i) || strcmp(name_at(a, i), name_at(b, i)) != 0)
			return false;
	return true;
}

/* Returns whether any frame there was wide enough. With no file it only tells that. */
static bool print_level(FILE *file, const struct stack_time *stacks, const struct group *group,
			size_t depth)
{
	static const int hues[STATES] = { WARM, GREEN, BLUE };
	double all = (double)group->sums.events[0], left = 0;
	bool any = false;

	for (size_t i = 0, next; i < group->stacks.count; i = next) {
		const char *name = name_at(&stacks[i], depth);
		double ns = (double)stacks[i].ns;

		for (next = i + 1; name && next < group->stacks.count &&
				   share_frames(&stacks[i], &stacks[next], depth);
		     next++)
			ns += (double)stacks[next].ns;
		any |= name && ns >= all / NARROWEST;
		if (file && name && ns >= all / NARROWEST) {
			begin_frame(file, name, left / all, ns / all, depth, hues[stacks[i].state]);
			fprintf(file, "%s in a call, %s",
				format_value(ns / (double)group->sums.calls, "ns").text,
				format_ratio(100 * ns / all, true).text);
			end_frame(file, name);
		}
		left += ns;
	}
	return any;
}

void flames_of_group(FILE *file, const struct group *group, const char *name)
{
	size_t size = group->stacks.count * sizeof(struct stack_time), levels = 0;

	if (!size || !group->sums.calls || !group->sums.events[0])
		return;
	SCOPED struct stack_time *stacks = xmemdup(group->stacks.at, size, size);

	qsort(stacks, group->stacks.count, sizeof(*stacks), compare_stacks);
	while (print_level(NULL, stacks, group, levels))
		levels++;
	fprintf(file, "<p class=about>A %s call: %s</p><div class=flames style='height:%zupx'>\n",
		name,
		format_value((double)group->sums.events[0] / (double)group->sums.calls, "ns").text,
		levels * FLAME);
	for (size_t depth = 0; depth < levels; depth++)
		print_level(file, stacks, group, depth);
	fputs("</div>\n", file);
}
