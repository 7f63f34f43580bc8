/* The histograms of `hist`. */
#include "view/text/text.h"

#include <math.h>
#include <sys/param.h>

#include "profile/ratios.h"
#include "support/text.h"

enum {
	MOST_BINS = 18,
	LABELS_WIDTH = 38,
	WIDEST_BAR = 80
};

void print_bar(FILE *file, double columns, bool unicode)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	/* Any calls at all are to show. */
	int length = (int)ceil(columns * 8);

	for (int i = 0; i < (unicode ? length / 8 : (length + 7) / 8); i++)
		fputs(unicode ? "█" : "#", file);
	fputs(unicode ? eighths[length % 8] : "", file);
}

static void print_summary(FILE *file, const struct row *row, size_t v,
			  const struct measure *measure, const struct style *style)
{
	fputs(paint(style, CYAN), file);
	print_wrapped(file, style->width, 4, "  %s: mean %s, p50 %s, p90 %s, p99 %s", measure->name,
		      format_statistic(row, v, MEAN, measure->unit).text,
		      format_statistic(row, v, P50, measure->unit).text,
		      format_statistic(row, v, P90, measure->unit).text,
		      format_statistic(row, v, P99, measure->unit).text);
	fputs(paint(style, PLAIN), file);
}

void print_histogram(FILE *file, const struct row *row, size_t v, const struct measure *measure,
		     const struct style *style, unsigned most_bins)
{
	const struct histogram *histogram = &row->values[v];

	if (!histogram->count) {
		print_wrapped(file, style->width, 4, "  %s: no values", measure->name);
		return;
	}
	bins_t bins = histogram_bins(histogram, most_bins);
	int available = MIN(style->width - LABELS_WIDTH - 1, WIDEST_BAR);
	uint64_t highest = 0;

	print_summary(file, row, v, measure, style);
	EACH (bin, bins)
		highest = MAX(highest, bin->count);
	EACH (bin, bins) {
		bool single = bin->lowest == bin->highest;

		fprintf(file, "  %7s %s %-7s %10s %5s%s",
			format_value((double)bin->lowest, measure->unit).text, single ? "  " : "..",
			single ? "" : format_value((double)bin->highest, measure->unit).text,
			bin->count < 100000000 ? format_count((int64_t)bin->count).text
					       : format_value((double)bin->count, "").text,
			format_ratio(100.0 * (double)bin->count / (double)histogram->count, true)
				.text,
			bin->count ? " " : "");
		print_bar(file, (double)available * (double)bin->count / (double)highest,
			  style->unicode);
		fputc('\n', file);
	}
	free(bins.at);
}

/* "main > parse > read", as the histograms are too far apart for an indent to show. */
static char *row_path(const struct row *row)
{
	SCOPED char *stack = row_stack(row);
	char *path = xstrdup("");

	for (char *rest = stack, *name; (name = strsep(&rest, ";"));)
		path = reconcat(path, path, name, rest ? " > " : "", NULL);
	return path;
}

static void print_row(FILE *file, const struct profile *profile, const struct row *row,
		      const struct style *style, bool with_object)
{
	SCOPED char *title = profile->tree ? row_path(row) : row_title(profile, row, with_object);
	ratios_t ratios = ratios_of(profile);

	title = reconcat(title, title, ": ", format_calls(row).text, " call",
			 plural(row_calls(row)), NULL);
	for (size_t v = 0; profile->per && v < profile->measures.count; v++)
		if (is_event_worth_showing(profile, v))
			title = reconcat(
				title, title, ", ", profile->measures.at[v].name, " per unit ",
				format_per_unit(row, v, profile->measures.at[v].unit).text, NULL);
	EACH (ratio, ratios)
		title = reconcat(title, title, ", ", ratio->name, " ",
				 format_metric(ratio, ratio_value(ratio, row)).text, NULL);
	free(ratios.at);
	fprintf(file, "\n%s", paint(style, BOLD));
	print_wrapped(file, style->width, 2, "%s", title);
	fputs(paint(style, PLAIN), file);
	for (size_t i = 0; row->values[0].count && i < profile->measures.count; i++) {
		size_t v = shown_event(profile, i);

		if (!is_event_worth_showing(profile, v))
			continue;
		fputc('\n', file);
		print_histogram(file, row, v, &profile->measures.at[v], style, MOST_BINS);
	}
}

void print_histograms(FILE *file, const struct profile *profile, const struct style *style)
{
	bool with_object = has_several_objects(profile);

	print_heading(file, profile, style);
	EACH (row, profile->rows) {
		if (curve_length(profile, row))
			row += print_curve(file, profile, row, style) - 1;
		else if (is_worth_showing(profile, row))
			print_row(file, profile, row, style, with_object);
	}
	print_footnotes(file, profile, style);
}
