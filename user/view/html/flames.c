/* The flame graphs of the HTML report. */
#include <math.h>
#include <sys/param.h>

#include "profile/tree.h"
#include "support/text.h"
#include "view/html/html.h"
#include "view/text/sampled.h"

/* This header needs size_t, so it comes after the others. */
#include <libiberty/hashtab.h>

enum {
	FLAME = 21,
	NARROWEST = 2000, /* of the width */
	WARM = 10,	  /* hues */
	YELLOW_HUE = 45,
	GREEN = 110,
	BLUE = 195
};

/* Leaves its title open. Clicking it leads to that element, if there is one. */
static void begin_coloured_frame(FILE *file, const char *name, double left, double width,
				 size_t depth, const char *colour, const char *element)
{
	fprintf(file, "<div style='left:%.4f%%;width:%.4f%%;top:%zupx;background:%s' %s%s title='",
		100 * left, 100 * width, depth * FLAME, colour, *element ? "data-function=" : "",
		element);
	html_text(file, "%s: ", name);
}

static char *colour_of(const char *name, int hue)
{
	return formatted("hsl(%u 80%% 72%%)", hue + htab_hash_string(name) % 35);
}

static void begin_frame(FILE *file, const char *name, double left, double width, size_t depth,
			int hue)
{
	SCOPED char *colour = colour_of(name, hue);

	begin_coloured_frame(file, name, left, width, depth, colour, "");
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

struct sampled_flames {
	FILE *file; /* or NULL, to find the height */
	const struct shifts *shifts;
	const char *unit;
	enum state state;
	uint64_t whole;
	size_t levels;
};

/* The more that a function's self time has moved, the stronger its colour. */
static char *colour_of_change(const struct shift *shift)
{
	if (!shift || !shift_has_verdict(shift))
		return xstrdup("#ddd");
	return formatted("hsl(%d 90%% %.0f%%)", shift->verdict == HIGHER ? 5 : 215,
			 80 - 20 * fmin(fabs(shift_share(shift, 0)), 1));
}

static void print_sampled_frame(const struct sampled_flames *flames,
				const struct sampled_node *node, uint64_t left, size_t depth)
{
	const struct sampled_function *function = node->function;
	const struct shift *shift = flames->shifts ? shift_of(flames->shifts, function) : NULL;
	int hue = flames->state == BLOCKED   ? BLUE
		  : function->kernel	     ? GREEN
		  : sampled_is_own(function) ? WARM - 10
					     : YELLOW_HUE;
	SCOPED char *colour = flames->shifts ? colour_of_change(shift)
					     : colour_of(function->name, hue),
		    *title = function_title(function),
		    *element = formatted("f%zu", function->index),
		    *change = shift && shift_has_verdict(shift)
				      ? shift_sentence(flames->shifts, shift)
				      : NULL;

	begin_coloured_frame(flames->file, title, (double)left / (double)flames->whole,
			     (double)node->amount / (double)flames->whole, depth, colour, element);
	html_text(flames->file, "%s, %s%s%s", format_value((double)node->amount, flames->unit).text,
		  format_share(node->amount, flames->whole).text, change ? ". " : "", change ?: "");
	end_frame(flames->file, function->name);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a stack
static void print_children(struct sampled_flames *flames, const struct sampled_node *node,
			   uint64_t left, size_t depth)
{
	EACH (child, node->children) {
		if ((*child)->amount <= flames->whole / NARROWEST)
			return;
		flames->levels = MAX(flames->levels, depth + 1);
		if (flames->file)
			print_sampled_frame(flames, *child, left, depth);
		print_children(flames, *child, left, depth + 1);
		left += (*child)->amount;
	}
}

void flames_of_sampling(FILE *file, const struct sampling *sampling, enum state state,
			const struct shifts *shifts)
{
	struct sampled_node *root = sampling_tree(sampling, state, false);
	struct sampled_flames flames = { NULL, shifts,
					 state == BLOCKED ? "ns" : sampling_unit(sampling), state,
					 root->amount };

	print_children(&flames, root, 0, 0);
	fprintf(file,
		"<p class=about>%s</p><div class=tall><div class=flames style='height:%zupx'>\n",
		state == BLOCKED ? "Where threads were blocked"
		: shifts
			? "The new runs. Red has more self time than in the old ones, and blue less"
			: "Click a function to zoom in and to see its lines. Esc zooms out",
		flames.levels * FLAME);
	flames.file = file;
	print_children(&flames, root, 0, 0);
	fputs("</div></div>\n", file);
	sampled_node_free(root);
}
