/* The table of `stat`: a block for each event, with a line for each row. */
#include "view/text/text.h"

#include <math.h>
#include <sys/param.h>

#include "profile/compare/compare.h"
#include "profile/ratios.h"
#include "profile/tree.h"
#include "support/text.h"

enum {
	CELL = 8,
	INDENT = 2,
	NARROWEST_NAME = 18,
	PER_CELL = 10,
	SHARE_CELL = 7,
	RATIO_CELL = 14
};

static const char *const headings[] = {
	"total", "self", "mean", "min", "p50", "p90", "p99", "max"
};

struct table {
	FILE *file;
	const struct profile *profile;
	const struct style *style;
	bool shown[STATISTICS], with_object;
	int name_width, calls_width, per_width, error_width;
	const struct row **roots; /* in a tree, that of each row */
};

/* Of an event's total at the root of the row's tree, or NAN. */
static double share_of(const struct table *table, const struct row *row, size_t v)
{
	const struct row *root = table->roots[row - table->profile->rows.at];

	if (!root->values[v].sum)
		return NAN;
	return row->values[v].count ? histogram_statistic(&row->values[v], SUM) /
					      histogram_statistic(&root->values[v], SUM)
				    : 0;
}

static bool is_folded(const struct table *table, const struct row *row)
{
	return tree_depth(row) && share_of(table, row, 0) < table->profile->arrangement.min_share;
}

static bool is_listed_in(const struct table *table, const struct row *row)
{
	return is_worth_showing(table->profile, row) && !is_folded(table, row);
}

static void lay_out(struct table *table)
{
	static const enum statistic by_worth[] = {
		SUM, MEAN, SELF, P50, P99, MAXIMUM, P90, MINIMUM
	};
	const struct profile *profile = table->profile;
	int longest = NARROWEST_NAME;
	bool nested = false, unknown = false;

	table->with_object = has_several_objects(profile) && !profile->tree;
	table->calls_width = CELL;
	EACH (measure, profile->measures)
		longest = MAX(longest, text_width(measure->name));
	EACH (row, profile->rows) {
		SCOPED char *title = row_title(profile, row, table->with_object);

		if (is_listed_in(table, row))
			longest = MAX(longest, INDENT + text_width(title));
		table->calls_width =
			MAX(table->calls_width, 1 + text_width(format_calls(row).text));
		nested |= histogram_self(&row->values[0]) != row->values[0].sum;
		unknown |= row->values[0].untimed.self == SELF_UNKNOWN;
		table->error_width |= row_not_timed(row) ? SHARE_CELL : 0;
	}
	table->per_width = profile->per ? PER_CELL : 0;
	int available = table->style->width - table->calls_width - table->per_width -
			table->error_width - (profile->tree ? SHARE_CELL : 0);

	for (size_t i = 0; i < ARRAY_SIZE(by_worth); i++) {
		enum statistic statistic = by_worth[i];
		bool extra = statistic == P90 || statistic == MINIMUM ||
			     (profile->tree && statistic > MEAN) ||
			     (profile->per && statistic == MAXIMUM);

		table->shown[statistic] =
			extra ? available - CELL >= longest
			      : statistic != SELF || (nested && !unknown) || profile->tree;
		available -= table->shown[statistic] ? CELL : 0;
	}
	table->name_width = MIN(longest, available);
}

/* A name that does not fit gets a line of its own, rather than lose its end. */
static void print_name(const struct table *table, int indent, const char *name)
{
	SCOPED char *safe = text_for_terminal(name);
	int padding = table->name_width - indent - text_width(safe);

	fprintf(table->file, "%*s%s", indent, "", safe);
	fprintf(table->file, padding < 0 ? "\n%*s" : "%*s",
		padding < 0 ? table->name_width : padding, "");
}

static bool start_line(const struct table *table, const struct row *row)
{
	SCOPED char *title = row_title(table->profile, row, table->with_object);

	if (!is_listed_in(table, row))
		return false;
	print_name(table, INDENT, title);
	return true;
}

/* Of the total. One that is no estimate has none. */
static struct figure format_error(const struct histogram *values)
{
	if (!histogram_not_timed(values) || !values->sum)
		return (struct figure){};
	return format_ratio(100 * histogram_error(values) / histogram_statistic(values, SUM), true);
}

static void print_event(const struct table *table, size_t v)
{
	const struct measure *measure = &table->profile->measures.at[v];
	FILE *file = table->file;

	fprintf(file, "\n%s", paint(table->style, CYAN));
	print_name(table, 0, measure->name);
	fprintf(file, "%*s", table->calls_width, "calls");
	if (table->profile->tree)
		fprintf(file, "%*s", SHARE_CELL, "share");
	for (int i = 0; i < STATISTICS; i++) {
		if (table->shown[i])
			fprintf(file, "%*s", CELL, headings[i]);
		if (i == SUM && table->error_width)
			fprintf(file, "%*s", table->error_width, "error");
	}
	fprintf(file, "%*s", table->per_width, table->profile->per ? "per unit" : "");
	fprintf(file, "%s\n", paint(table->style, PLAIN));
	EACH (row, table->profile->rows) {
		if (!start_line(table, row))
			continue;
		fprintf(file, "%*s", table->calls_width, format_calls(row).text);
		if (table->profile->tree)
			fprintf(file, " %*s", SHARE_CELL - 1,
				format_ratio(100 * share_of(table, row, v), true).text);
		for (int i = 0; i < STATISTICS; i++) {
			if (table->shown[i])
				fprintf(file, " %*s", CELL - 1,
					format_statistic(row, v, i, measure->unit).text);
			if (i == SUM && table->error_width)
				fprintf(file, " %*s", table->error_width - 1,
					format_error(&row->values[v]).text);
		}
		if (table->profile->per)
			fprintf(file, " %*s", table->per_width - 1,
				format_per_unit(row, v, measure->unit).text);
		fputc('\n', file);
	}
}

static void print_ratios(const struct table *table, const struct ratio *ratios, size_t count)
{
	FILE *file = table->file;

	fprintf(file, "\n%s", paint(table->style, CYAN));
	print_name(table, 0, "ratios");
	for (size_t i = 0; i < count; i++)
		fprintf(file, "%*s", RATIO_CELL, ratios[i].name);
	fprintf(file, "%s\n", paint(table->style, PLAIN));
	EACH (row, table->profile->rows) {
		if (!start_line(table, row))
			continue;
		for (size_t i = 0; i < count; i++)
			fprintf(file, "%*s", RATIO_CELL,
				format_metric(&ratios[i], ratio_value(&ratios[i], row)).text);
		fputc('\n', file);
	}
}

static void print_spreads(const struct table *table)
{
	const struct profile *profile = table->profile;
	size_t v = leading_event(profile);
	SCOPED char *heading = concat("deviation of the median ", profile->measures.at[v].name,
				      " from run to run", NULL),
		    *safe = text_for_terminal(heading);

	fprintf(table->file, "\n%s%s%s\n", paint(table->style, CYAN), safe,
		paint(table->style, PLAIN));
	EACH (row, profile->rows)
		if (start_line(table, row))
			fprintf(table->file, "%*s\n", table->calls_width,
				format_ratio(100 * spread_between_runs(profile, row, v), true)
					.text);
}

void print_table(FILE *file, const struct profile *profile, const struct style *style)
{
	SCOPED const struct row **roots = xcalloc(profile->rows.count + 1, sizeof(struct row *));
	struct table table = { file, profile, style, .roots = roots };
	ratios_t ratios = ratios_of(profile);
	size_t folded = 0;

	EACH (row, profile->rows) {
		size_t i = row - profile->rows.at;

		roots[i] = i && tree_depth(row) ? roots[i - 1] : row;
		folded += is_folded(&table, row);
	}
	lay_out(&table);
	print_heading(file, profile, style);
	for (size_t i = 0; i < profile->measures.count; i++)
		if (is_event_worth_showing(profile, listed_event(profile, i)))
			print_event(&table, listed_event(profile, i));
	if (folded)
		fprintf(file, "  (%s node%s folded, each under %g%% of its root's time)\n",
			format_count((int64_t)folded).text, plural((int64_t)folded),
			100 * profile->arrangement.min_share);
	size_t across = (style->width - table.name_width) / RATIO_CELL;

	for (size_t i = 0; i < ratios.count; i += across)
		print_ratios(&table, ratios.at + i, MIN(across, ratios.count - i));
	free(ratios.at);
	if (profile->runs.count && !profile->tree &&
	    profile->splits.count == splits_of_values(&profile->splits).count)
		print_spreads(&table);
	print_footnotes(file, profile, style);
}
