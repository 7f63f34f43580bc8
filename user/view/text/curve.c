/* How a function's cost grows with a size, for --by 'log2(x)'. */
#include <math.h>
#include <sys/param.h>

#include "support/text.h"
#include "view/text/text.h"

enum {
	FIGURES_WIDTH = 50,
	PER_WIDTH = 10,
	WIDEST_BAR = 60
};

static labels_t all_but_size(const struct row *row)
{
	return (labels_t){ row->labels.at, row->labels.count - 1 };
}

size_t curve_length(const struct profile *profile, const struct row *first)
{
	const struct row *row = first;

	if (profile->tree || !splits_end_in_sizes(&profile->splits))
		return 0;
	for (; row < profile->rows.at + profile->rows.count && row->subject == first->subject &&
	       row->labels.count;
	     row++) {
		labels_t own = all_but_size(row), common = all_but_size(first);

		if (labels_compare(&own, &common))
			break;
	}
	return row - first;
}

char *curve_title(const struct profile *profile, const struct row *first)
{
	struct row common = { first->subject, .labels = all_but_size(first) };
	SCOPED char *title = row_title(profile, &common, has_several_objects(profile));

	return concat(title, " by ", profile->splits.names[profile->splits.count - 1], NULL);
}

static void print_point(FILE *file, const struct profile *profile, const struct row *row, size_t v)
{
	const struct label *size = &row->labels.at[row->labels.count - 1];
	const char *unit = profile->measures.at[v].unit;

	fprintf(file, "  %13s %10s %7s %7s %7s", format_size(size).text,
		row_calls(row) < 100000000 ? format_calls(row).text
					   : format_value((double)row_calls(row), "").text,
		format_statistic(row, v, MEAN, unit).text, format_statistic(row, v, P99, unit).text,
		format_statistic(row, v, P50, unit).text);
	if (profile->per)
		fprintf(file, " %*s", PER_WIDTH - 1, format_per_unit(row, v, unit).text);
}

static void print_event(FILE *file, const struct profile *profile, const struct row *first,
			size_t v, const struct style *style)
{
	const struct row *end = first + curve_length(profile, first);
	int available =
		MIN(style->width - FIGURES_WIDTH - (profile->per ? PER_WIDTH : 0) - 2, WIDEST_BAR);
	double highest = 1;

	for (const struct row *row = first; row < end; row++)
		highest = fmax(highest, histogram_statistic(&row->values[v], P50));
	fprintf(file, "\n%s  ", paint(style, CYAN));
	print_cell(file, profile->measures.at[v].name, 18);
	fprintf(file, " %5s %7s %7s %7s%s%s\n", "calls", "mean", "p99", "p50",
		profile->per ? "  per unit" : "", paint(style, PLAIN));
	for (const struct row *row = first; row < end; row++) {
		double median = histogram_statistic(&row->values[v], P50);

		print_point(file, profile, row, v);
		if (median > 0) {
			fputc(' ', file);
			print_bar(file, available * median / highest, style->unicode);
		}
		fputc('\n', file);
	}
}

size_t print_curve(FILE *file, const struct profile *profile, const struct row *first,
		   const struct style *style)
{
	SCOPED char *title = curve_title(profile, first);

	fprintf(file, "\n%s", paint(style, BOLD));
	print_wrapped(file, style->width, 2, "%s, with a bar for each median", title);
	fputs(paint(style, PLAIN), file);
	for (size_t i = 0; i < profile->measures.count; i++)
		if (is_event_worth_showing(profile, shown_event(profile, i)))
			print_event(file, profile, first, shown_event(profile, i), style);
	return curve_length(profile, first);
}
