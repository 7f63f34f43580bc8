/* profile's and annotate's reports, as text. */
#include "view/text/sampled.h"

#include <sys/param.h>

#include "support/text.h"
#include "view/short_names.h"

enum {
	TREE_LINES = 32,
	BLOCKED_LINES = 12,
	MOST_FUNCTIONS = 15,
	MOST_ANNOTATED = 10,
	LEAST_SHARE = 200, /* one in so many */
	DEEPEST = 20,	   /* levels that are indented */
	WHOLE_UP_TO = 60,  /* lines of a function. A longer one has only those near its samples */
	CONTEXT = 2,
	LONGEST_RUN = 3,
	NARROWEST_NAME = 24,
};

struct tree_printer {
	FILE *file; /* or NULL, to count the lines */
	const struct style *style;
	const char *unit;
	uint64_t whole, least;
	size_t lines;
};

static void print_name(FILE *file, const struct sampled_function *function, int width)
{
	SCOPED char *title = function_title(function),
		    *marks = text_for_terminal(title + strlen(function->name));
	int room = MAX(width - text_width(marks), NARROWEST_NAME);
	SCOPED char *shown = name_shorten(function->name, NULL, room),
		    *safe = text_fit(shown, room);

	fprintf(file, "%s%s\n", safe, marks);
}

static const struct sampled_node *heir_of(const struct sampled_node *node)
{
	const struct sampled_node *next = node->children.count ? *node->children.at : NULL;

	return next && next->amount >= node->amount - node->amount / 20 ? next : NULL;
}

/*
 * A frame says little if it only passes its time on. Of the system's such frames, only the way in
 * and the first of a branch are shown. Of the user's, a long run has only its first and its last
 * ones.
 */
static bool is_passed_over(const struct sampled_node *node, const struct sampled_node *shown_above)
{
	const struct sampled_function *function = node->function, *above = shown_above->function;
	const struct sampled_node *next = heir_of(node);
	int run = 0;

	if (!next)
		return false;
	if (!function->kernel && next->function->kernel && !above)
		return false;
	if (!sampled_is_own(function))
		return !above || function->inlined || function->kernel ||
		       !sampled_has_name(function) ||
		       (!strcmp(above->object, function->object) && heir_of(shown_above)) ||
		       sampled_is_own(next->function);
	for (; next && sampled_is_own(next->function); next = heir_of(next))
		run++;
	return above && run >= LONGEST_RUN && heir_of(shown_above);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a stack
static void print_node(struct tree_printer *printer, const struct sampled_node *node,
		       const struct sampled_node *above, int depth)
{
	if (node->amount < printer->least)
		return;
	if (node->function && !is_passed_over(node, above)) {
		int indent = MIN(depth, DEEPEST);
		bool skips = heir_of(above) && above->function && heir_of(above) != node &&
			     sampled_is_own(heir_of(above)->function) &&
			     sampled_is_own(node->function) &&
			     node->amount >= heir_of(above)->amount - heir_of(above)->amount / 4;

		if (printer->file) {
			fprintf(printer->file, "%7s %7s %6s  %*s%s",
				format_value((double)node->amount, printer->unit).text,
				format_share(node->amount, printer->whole).text,
				format_share(node->self, printer->whole).text, indent, "",
				skips ? "... " : "");
			print_name(printer->file, node->function,
				   printer->style->width - 24 - indent - 4 * skips);
		}
		printer->lines++;
		above = node;
		depth++;
	}
	EACH (child, node->children)
		print_node(printer, *child, above, depth);
}

/* Branches of one size, as blocked threads make, all go at once. A long tree beats their stump. */
static uint64_t least_that_fits(struct tree_printer printer, const struct sampled_node *root,
				size_t lines)
{
	for (struct tree_printer longer = {};; printer.least += printer.least / 8 + 1) {
		printer.lines = 0;
		print_node(&printer, root, root, 0);
		if (printer.lines < lines / 2 && longer.lines && longer.lines <= 4 * lines)
			return longer.least;
		if (printer.lines <= lines || printer.least > root->amount / 3)
			return printer.least;
		longer = printer;
	}
}

static void print_tree(FILE *file, const struct profile *profile, enum state state,
		       const struct style *style)
{
	const struct sampling *sampling = profile->sampling;
	struct sampled_node *root = sampling_tree(sampling, state, true);
	struct tree_printer printer = { NULL, style,
					state == BLOCKED ? "ns" : sampling_unit(sampling),
					root->amount, root->amount / LEAST_SHARE + 1 };
	double share = profile->arrangement.min_share;

	printer.least = share > 0 ? (uint64_t)(share * (double)root->amount)
				  : least_that_fits(printer, root,
						    state == BLOCKED ? BLOCKED_LINES : TREE_LINES);
	printer.file = file;
	fprintf(file, "\n%s%7s %7s %6s  ", paint(style, CYAN),
		state == BLOCKED  ? "blocked"
		: sampling->event ? "count"
				  : "running",
		"share", "self");
	fprintf(file, "calls with %s or more%s\n",
		format_share(MAX(printer.least, 1), root->amount).text, paint(style, PLAIN));
	print_node(&printer, root, root, 0);
	sampled_node_free(root);
}

static void print_functions(FILE *file, const struct sampling *sampling, const struct style *style)
{
	const char *unit = sampling_unit(sampling);
	bool counted = false;

	EACH (function, sampling->functions)
		counted |= (*function)->calls >= 0;
	fprintf(file, "\n%s%7s %7s %6s%s  function%s\n", paint(style, CYAN), "self", "share",
		"total", counted ? "         calls self/call" : "", paint(style, PLAIN));
	for (size_t i = 0; i < MIN(sampling->functions.count, MOST_FUNCTIONS); i++) {
		const struct sampled_function *function = sampling->functions.at[i];
		bool has_calls = function->calls > 0;

		if (function->self <= sampling->total / LEAST_SHARE)
			break;
		fprintf(file, "%7s %7s %6s", format_value((double)function->self, unit).text,
			format_share(function->self, sampling->total).text,
			format_share(function->total, sampling->total).text);
		if (counted)
			fprintf(file, " %13s %9s",
				has_calls ? format_count(function->calls).text : "-",
				has_calls ? format_value((double)function->self /
								 (double)function->calls,
							 unit)
						    .text
					  : "-");
		fputs("  ", file);
		print_name(file, function, style->width - 24 - (counted ? 24 : 0));
	}
}

static void print_bold(FILE *file, const struct style *style, char *sentence)
{
	fprintf(file, "\n%s", paint(style, BOLD));
	print_wrapped(file, style->width, 0, "%s", sentence);
	fputs(paint(style, PLAIN), file);
	free(sentence);
}

static void print_summary(FILE *file, const struct profile *profile, const struct style *style)
{
	SCOPED char *summary = sampling_summary(profile);
	int64_t idle = (int64_t)profile->sampling->idle_threads;

	fprintf(file, "\n%s", paint(style, DIM));
	if (idle)
		print_wrapped(file, style->width, 2, "%s. That leaves out %s idle thread%s.",
			      summary, format_count(idle).text, plural(idle));
	else
		print_wrapped(file, style->width, 2, "%s.", summary);
	fputs(paint(style, PLAIN), file);
}

/* On one line, to be copied. */
static void print_next_step(FILE *file, const char *purpose, char *command)
{
	SCOPED char *safe = command ? text_for_terminal(command) : NULL;

	if (safe)
		fprintf(file, "%s:\n  %s\n", purpose, safe);
	free(command);
}

void print_sampling(FILE *file, const struct profile *profile, const struct style *style)
{
	const struct sampling *sampling = profile->sampling;

	print_bold(file, style, sampling_finding(profile));
	if (sampling->total) {
		print_tree(file, profile, RUNNING, style);
		print_functions(file, sampling, style);
	}
	if (sampling->blocked > sampling->total / 100)
		print_tree(file, profile, BLOCKED, style);
	print_summary(file, profile, style);
	print_next_step(file, "To see its lines", sampling_next_step(profile));
}

static bool is_near_samples(const struct sampled_function *function, size_t index, uint64_t least)
{
	for (size_t i = index - MIN(index, CONTEXT);
	     i <= index + CONTEXT && i < function->lines.count; i++)
		if (function->lines.at[i].amount >= least &&
		    (i == index || function->lines.at[i].source) &&
		    (i == index || function->lines.at[i].line))
			return true;
	return !index;
}

static void print_lines(FILE *file, const struct sampling *sampling,
			const struct sampled_function *function, const struct style *style)
{
	uint64_t least = sampled_whole(sampling, function) / LEAST_SHARE + 1;
	const struct sampled_line *hottest = hottest_line(function);
	SCOPED char *place = text_fit(function->file ?: function->object, style->width - 22);
	bool skipped = false;

	fprintf(file, "\n%s%6s %6s %6s  %s%s\n", paint(style, CYAN), "share", "self",
		hottest->line ? "line" : "offset", place, paint(style, PLAIN));
	EACH (line, function->lines) {
		bool skips = function->lines.count > WHOLE_UP_TO &&
			     !is_near_samples(function, line - function->lines.at, least);
		SCOPED char *text = annotated_line(sampling, function, line),
			    *safe = text_for_terminal(text);

		if (!skips)
			fprintf(file, "%s%.*s%s\n", line == hottest ? paint(style, YELLOW) : "",
				(int)text_prefix(safe, style->width), safe,
				line == hottest ? paint(style, PLAIN) : "");
		else if (!skipped)
			fprintf(file, "%20s\n", "...");
		skipped = skips;
	}
}

static int compare_wholes(const void *left, const void *right)
{
	const struct sampled_function *a = *(struct sampled_function *const *)left,
				      *b = *(struct sampled_function *const *)right;

	return COMPARE(b->total + b->blocked, a->total + a->blocked) ?: COMPARE(a->index, b->index);
}

void print_annotations(FILE *file, const struct profile *profile, const struct style *style)
{
	const struct sampling *sampling = profile->sampling;
	ARRAY(const struct sampled_function *) functions = {};

	EACH (function, sampling->functions)
		if ((*function)->annotated)
			APPEND(functions, *function);
	SORT(functions, compare_wholes);
	for (size_t i = 0; i < MIN(functions.count, MOST_ANNOTATED); i++) {
		print_bold(file, style, annotation_finding(sampling, functions.at[i]));
		if (hottest_line(functions.at[i]))
			print_lines(file, sampling, functions.at[i], style);
	}
	if (functions.count > MOST_ANNOTATED)
		fprintf(file, "\n%zu more functions have samples. --json has them all.\n",
			functions.count - MOST_ANNOTATED);
	print_summary(file, profile, style);
	if (functions.count)
		print_next_step(file, "To measure each pass through the top line",
				annotation_next_step(sampling, functions.at[0]));
	free(functions.at);
}
