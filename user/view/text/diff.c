/* Two runs side by side, as text. */
#include "view/text/diff.h"

#include <math.h>
#include <sys/param.h>

#include "support/text.h"
#include "view/text/text.h"

enum {
	NAME = 19,
	CELL = 9,
	MOST_BINS = 14,
	MOST_PICTURED = 3,
	MOST_LISTED = 8, /* functions. Of more, only those that have changed are listed */
	RANGE_WIDTH = 21,
	WIDEST_BAR = 40
};

static void print_change(FILE *file, const struct change *change, const struct style *style,
			 bool last)
{
	const char *colour = !change->beyond_noise	 ? DIM
			     : change->new > change->old ? YELLOW
							 : CYAN;

	fprintf(file, "%s%*s%s%s", paint(style, colour), CELL - 1, format_change(change).text,
		change->beyond_noise ? "!"
		: last		     ? ""
				     : " ",
		paint(style, PLAIN));
}

static void print_comparison(FILE *file, const struct comparison *one, int width,
			     const struct style *style)
{
	const struct change *changes[] = { &one->at[OF_CALLS], &one->at[OF_TOTAL],
					   &one->at[OF_MEAN],  &one->at[0],
					   &one->at[1],	       &one->at[2] };
	SCOPED char *title = comparison_title(one), *safe = text_for_terminal(title);
	bool fits = text_width(safe) <= width - 2;

	fprintf(file, fits ? "  %s%*s" : "  %s\n%*s", safe,
		fits ? width - 2 - text_width(safe) : width, "");
	for (int side = 0; side < SIDES; side++) {
		fprintf(file, "%*s", side == OLD ? 7 : width + 7, side == OLD ? "old" : "new");
		for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
			fprintf(file, "%*s", CELL - !i,
				format_side(changes[i], side, i ? one->measure->unit : "").text);
		fputc('\n', file);
	}
	fprintf(file, "%*s", width + 7, "change");
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		print_change(file, changes[i], style, i + 1 == ARRAY_SIZE(changes));
	fputc('\n', file);
}

bins_t comparison_bins(const struct comparison *comparison, unsigned most)
{
	struct histogram both = {};

	histogram_merge(&both, comparison->values[OLD]);
	histogram_merge(&both, comparison->values[NEW]);
	bins_t bins = both.count ? histogram_bins(&both, most) : (bins_t){};

	histogram_free(&both);
	return bins;
}

double comparison_share(const struct comparison *comparison, enum side side, const struct bin *bin)
{
	const struct histogram *values = comparison->values[side];

	return (double)histogram_between(values, bin->lowest, bin->highest) /
	       (double)MAX(values->count, 1);
}

static void print_shapes(FILE *file, const struct comparison *one, const struct style *style)
{
	bins_t bins = comparison_bins(one, MOST_BINS);
	int available = MIN((style->width - RANGE_WIDTH) / 2 - 8, WIDEST_BAR);
	SCOPED char *title = comparison_title(one);
	double highest = 0;

	EACH (bin, bins)
		highest = fmax(highest, fmax(comparison_share(one, OLD, bin),
					     comparison_share(one, NEW, bin)));
	fprintf(file, "\n%s", paint(style, CYAN));
	print_cell(file, title, RANGE_WIDTH);
	fprintf(file, "%6s%*s%s\n", "old", available + 7, "new", paint(style, PLAIN));
	EACH (bin, bins) {
		fprintf(file, "  %7s .. %-8s",
			format_value((double)bin->lowest, one->measure->unit).text,
			format_value((double)bin->highest, one->measure->unit).text);
		for (int side = 0; side < SIDES; side++) {
			double share = comparison_share(one, side, bin),
			       columns = available * share / highest;

			fprintf(file, "%6s%s", format_ratio(100 * share, true).text,
				side == OLD || share ? " " : "");
			print_bar(file, columns, style->unicode);
			fprintf(file, "%*s",
				side == OLD ? available - (int)ceil(columns - 1e-9) : 0, "");
		}
		fputc('\n', file);
	}
	free(bins.at);
}

static void print_notes(FILE *file, const comparisons_t *comparisons, const struct style *style)
{
	SCOPED char *method = comparison_method(comparisons);
	bool noise = false;

	EACH (one, *comparisons)
		noise |= one->at->is_noise[OLD] || one->at->is_noise[NEW] ||
			 one->at[OF_MEAN].is_noise[OLD] || one->at[OF_MEAN].is_noise[NEW];
	fprintf(file, "\n%s", paint(style, DIM));
	print_wrapped(
		file, style->width, 0, "! marks a change that is beyond noise.%s %s",
		noise ? " ~ marks a figure within the noise of measuring, which gets no percentage."
		      : "",
		method);
	fputs(paint(style, PLAIN), file);
}

void print_diff(FILE *file, const comparisons_t *comparisons, const struct style *style)
{
	SCOPED_STRINGS findings = comparison_findings(comparisons);
	int width = NAME + (style->width - 80) / 2;
	bool many = comparisons->count > MOST_LISTED &&
		    comparisons->at[MOST_LISTED].measure == comparisons->at->measure;
	const struct comparison *before = NULL;
	size_t pictured = 0;

	fputs(paint(style, BOLD), file);
	EACH (finding, findings)
		print_wrapped(file, style->width, 2, "%s", *finding);
	fputs(paint(style, PLAIN), file);
	EACH (one, *comparisons) {
		if (many && one->verdict != LOWER && one->verdict != HIGHER && !one->subject->named)
			continue;
		if (!before || before->measure != one->measure) {
			fprintf(file, "\n%s", paint(style, CYAN));
			print_cell(file, one->measure->name, width + 7);
			fprintf(file, "%*s%*s%*s%*s%*s%*s%s\n", CELL - 1, "calls", CELL, "total",
				CELL, "mean", CELL, "p50", CELL, "p90", CELL, "p99",
				paint(style, PLAIN));
		}
		print_comparison(file, before = one, width, style);
		if (*one->ratio.name)
			fprintf(file, "    %s: %s to %s, %s\n", one->ratio.name,
				format_metric(&one->ratio, one->of_ratio.old).text,
				format_metric(&one->ratio, one->of_ratio.new).text,
				format_change(&one->of_ratio).text);
	}
	EACH (one, *comparisons)
		if (one->measure == comparisons->at->measure && one->values[OLD]->count &&
		    one->values[NEW]->count &&
		    ((one == comparisons->at && !many) || one->at[one->lead].beyond_noise) &&
		    pictured++ < MOST_PICTURED)
			print_shapes(file, one, style);
	print_notes(file, comparisons, style);
}
