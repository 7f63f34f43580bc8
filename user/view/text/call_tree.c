/* Prints what one call had inside: siblings of one name share a line, and small ones are folded. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "profile/call_trees.h"
#include "support/text.h"
#include "view/text/text.h"

enum {
	DEEPEST_INDENT = 24,
	VALUE_WIDTH = 8,
	OUTLIER = 10 /* times the mean of its siblings, from which on a call has its own line */
};

struct member {
	const struct nested_call *call;
	char *values; /* if those set it apart */
	bool outlier;
};

typedef ARRAY(struct member) members_t;

/* The calls of one line. */
struct line {
	const struct member *first;
	size_t count;
	uint64_t time, elapsed, unmeasured, cut_short;
};

typedef ARRAY(struct line) lines_t;

struct printer {
	FILE *file;
	const struct profile *run;
	double whole, least; /* the root's time, and that below which a line is folded */
	bool lossy;	     /* so the counts of short calls are lower bounds */
};

static int compare_kinds(const struct member *a, const struct member *b)
{
	return COMPARE((int)a->call->role, (int)b->call->role)
		       ?: a->call->name == b->call->name
			  ? 0
			  : strcmp(a->call->name ?: "", b->call->name ?: "");
}

static int compare_lines_of(const struct member *a, const struct member *b)
{
	return compare_kinds(a, b) ?: COMPARE(a->outlier, b->outlier) ?: strcmp(a->values ?: "", b->values ?: "");
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return compare_lines_of(a, b) ?: COMPARE(a->call, b->call);
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(((const struct line *)left)->first->call,
		       ((const struct line *)right)->first->call);
}

static lines_t lines_of(members_t *members)
{
	lines_t lines = {};

	SORT(*members, compare_members);
	EACH (member, *members) {
		struct line *line = lines.count ? &lines.at[lines.count - 1] : NULL;

		if (!line || compare_lines_of(line->first, member))
			line = APPEND(lines, { member });
		line->count++;
		line->time += member->call->time;
		line->elapsed += member->call->end - member->call->start;
		line->unmeasured += member->call->reason != MEASURED;
		line->cut_short += member->call->cut_short;
	}
	return lines;
}

/* One slow call among many quick ones is what the reader is looking for. */
static bool mark_outliers(const struct printer *printer, const struct line *line)
{
	bool any = false;

	for (struct member *member = (struct member *)line->first;
	     line->count > 1 && member < line->first + line->count; member++) {
		double time = (double)member->call->time;

		member->outlier =
			time >= printer->least &&
			time > OUTLIER * ((double)line->time - time) / (double)(line->count - 1);
		any |= member->outlier;
	}
	return any;
}

static lines_t group(const struct printer *printer, members_t *members)
{
	lines_t lines = lines_of(members);
	bool any = false;

	EACH (line, lines)
		any |= mark_outliers(printer, line);
	if (any) {
		free(lines.at);
		lines = lines_of(members);
	}
	SORT(lines, compare_lines);
	return lines;
}

static double sum_of(const struct line *line, size_t v)
{
	double sum = 0;

	for (const struct member *member = line->first; member < line->first + line->count;
	     member++) {
		const struct nested_values *more = member->call->more;

		sum += more && more->valid >> v & 1 ? (double)more->values[v] : NAN;
	}
	return sum;
}

/* A folded line has no `first`. */
static void print_figures(const struct printer *printer, const struct line *line, unsigned depth)
{
	const struct measure *measures = printer->run->measures.at;
	SCOPED char *time = concat(line->unmeasured			      ? ">"
				   : time_is_noise(line->time, line->elapsed) ? "~"
									      : "",
				   format_value((double)line->time, measures->unit).text, NULL);

	fprintf(printer->file, "%11s %6s", time,
		format_ratio(printer->whole > 0 ? 100 * fmin((double)line->time / printer->whole, 1)
						: NAN,
			     true)
			.text);
	for (size_t v = 1; v < printer->run->measures.count; v++)
		fprintf(printer->file, " %*s", MAX(text_width(measures[v].name), VALUE_WIDTH),
			line->first && line->first->call->role == ROLE_INNER
				? format_value(sum_of(line, v), measures[v].unit).text
				: "");
	fprintf(printer->file, "%*s", 2 * MIN(depth, DEEPEST_INDENT), "");
	if (depth > DEEPEST_INDENT)
		fprintf(printer->file, "(level %u) ", depth);
}

static void print_remark(FILE *file, const struct line *line, uint64_t count, const char *what)
{
	if (count == line->count)
		fprintf(file, " (%s)", what);
	else if (count)
		fprintf(file, " (%s %s)", format_count((int64_t)count).text, what);
}

static void print_line(const struct printer *printer, const struct line *line, unsigned depth)
{
	const struct nested_call *call = line->first->call;
	SCOPED char *name = text_for_terminal(call->name ?: "");
	SCOPED char *own = line->count == 1 && call->more ? spell_shown(&call->more->shown) : NULL;
	SCOPED char *values = text_for_terminal(own ?: line->first->values ?: "");
	FILE *file = printer->file;

	print_figures(printer, line, depth);
	if (call->role == ROLE_INNER)
		fputs(name, file);
	else
		fprintf(file, "[%s%s]",
			call->role == ROLE_WAITING ? "waiting for a CPU"
			: *name			   ? "blocked in "
						   : "blocked",
			name);
	if (line->count > 1)
		fprintf(file, " x%s%s", format_count((int64_t)line->count).text,
			printer->lossy && !tier_of(line->elapsed / line->count / 4) ? " or more"
										    : "");
	print_remark(file, line, line->unmeasured, "unwound");
	print_remark(file, line, line->cut_short, "cut short at a tail call");
	fprintf(file, "%s%s\n", *values ? " " : "", values);
}

static void add_members(const struct printer *printer, members_t *members,
			const struct nested_call *first, const struct nested_call *end)
{
	EACH_CHILD (call, first, end)
		APPEND(*members, { call, call->more && (double)call->time >= printer->least
						 ? spell_shown(&call->more->shown)
						 : NULL });
}

static bool is_small(const struct printer *printer, const struct line *line)
{
	return (double)line->time < printer->least && !line->unmeasured;
}

/* Takes the members. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the calls were
static void print_level(const struct printer *printer, members_t members, unsigned depth)
{
	lines_t lines = group(printer, &members);
	struct line folded = {};
	size_t small = 0;

	EACH (line, lines)
		small += is_small(printer, line);
	EACH (line, lines) {
		members_t children = {};

		if (small > 1 && is_small(printer, line)) {
			folded.time += line->time;
			folded.elapsed += line->elapsed;
			folded.count += line->first->call->role == ROLE_INNER ? line->count : 0;
			continue;
		}
		print_line(printer, line, depth);
		for (size_t i = 0; i < line->count && !is_small(printer, line); i++)
			add_members(printer, &children, line->first[i].call + 1,
				    line->first[i].call + line->first[i].call->size);
		print_level(printer, children, depth + 1);
	}
	if (folded.count) {
		print_figures(printer, &folded, depth);
		fprintf(printer->file, "... %s small call%s\n",
			format_count((int64_t)folded.count).text, plural((int64_t)folded.count));
	}
	EACH (member, members)
		free(member->values);
	free(members.at);
	free(lines.at);
}

void print_call_tree(FILE *file, const struct profile *run, const struct traced_call *call)
{
	const struct call_tree *tree = call->inside;
	const struct nested_call *end = tree->nested.at + tree->nested.count;
	struct printer printer = { file, run, (double)call->record->values[0],
				   .lossy = tree->lost };
	members_t members = {};

	EACH_CHILD (child, tree->nested.at, end)
		printer.whole += call->record->reason == MEASURED ? 0 : (double)child->time;
	printer.least = printer.whole * run->arrangement.min_share;
	add_members(&printer, &members, tree->nested.at, end);
	print_level(&printer, members, 1);
	if (!tree->known)
		fprintf(file, "%20s%s\n", "", "What it called is not known.");
	if (tree->lost)
		fprintf(file,
			"%20s%s more call%s did not fit into the record. Their time is in their "
			"callers'.\n",
			"", format_count((int64_t)tree->lost).text, plural((int64_t)tree->lost));
	if (row_is_noise(call))
		fprintf(file,
			"%20sWith the recording it took %s, so ~ marks rough times. Record fewer "
			"functions for better ones.\n",
			"",
			format_value((double)(call->record->end - call->record->start), "ns").text);
	if (tree->nested.count || tree->lost)
		fputc('\n', file);
}
