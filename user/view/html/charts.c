/* The pictures of the HTML report. */
#include <math.h>
#include <sys/param.h>

#include "support/text.h"
#include "view/html/html.h"
#include "view/text/diff.h"

enum {
	WIDTH = 520,
	HEIGHT = 130,
	MARGIN = 52,
	AXIS = 16,
	BINS = 40,
	HEAT_ROWS = 16,
	HEAT_COLUMNS = 120
};

static void begin_figure(FILE *file, const char *class, const char *title, const char *event,
			 const char *caption)
{
	fprintf(file, "<figure class=%s><figcaption><strong>", class);
	html_text(file, "%s", title);
	fputs("</strong> ", file);
	html_text(file, "%s", event);
	fprintf(file, "%s</figcaption><svg viewBox='0 0 %d %d'>", caption, WIDTH, HEIGHT + AXIS);
}

static void print_label(FILE *file, double x, int y, const char *anchor, struct figure figure)
{
	fprintf(file, "<text x=%.0f y=%d text-anchor=%s>%s</text>", x, y, anchor, figure.text);
}

static void end_cell(FILE *file, const struct bin *bin, const char *unit, uint64_t calls)
{
	fprintf(file, "><title>%s to %s: %s call%s</title></rect>",
		format_value((double)bin->lowest, unit).text,
		format_value((double)bin->highest, unit).text, format_count((int64_t)calls).text,
		plural((int64_t)calls));
}

/* Calls that read 0 would take the height, and the scale up from 0 the width. It shares the
 * buckets. */
static struct histogram without_zeros(const struct histogram *histogram)
{
	struct histogram rest = *histogram;

	if (rest.buckets.count < 2 || rest.buckets.at[0].index)
		return rest;
	rest.count -= rest.buckets.at++->count;
	rest.buckets.count--;
	histogram_confine(&rest);
	return rest;
}

static void print_bin_label(FILE *file, const bins_t *bins, size_t i, double x, const char *unit)
{
	if (i % (bins->count / 8 + 1) == 0 && x < WIDTH - 40)
		print_label(file, x, HEIGHT + AXIS - 3, "start",
			    format_value((double)bins->at[i].lowest, unit));
}

void chart_histogram(FILE *file, const char *title, const struct histogram *histogram,
		     const struct measure *measure)
{
	struct histogram rest = without_zeros(histogram);
	bins_t bins = histogram_bins(&rest, BINS);
	double step = (double)(WIDTH - MARGIN) / (double)MAX(bins.count, 8);
	SCOPED char *caption =
		rest.count == histogram->count
			? xstrdup(" per call")
			: formatted(" per call, without the %s that read 0",
				    format_ratio(100 - 100 * (double)rest.count /
								 (double)histogram->count,
						 true)
					    .text);
	uint64_t highest = 1;

	begin_figure(file, "histogram", title, measure->name, caption);
	EACH (bin, bins)
		highest = MAX(highest, bin->count);
	print_label(file, MARGIN - 4, 10, "end", format_value((double)highest, ""));
	for (size_t i = 0; i < bins.count; i++) {
		double height = ceil(HEIGHT * (double)bins.at[i].count / (double)highest),
		       x = MARGIN + step * (double)i;

		fprintf(file, "<rect x=%.1f y=%.0f width=%.1f height=%.0f", x, HEIGHT - height,
			step - 1, height);
		end_cell(file, &bins.at[i], measure->unit, bins.at[i].count);
		print_bin_label(file, &bins, i, x, measure->unit);
	}
	fputs("</svg></figure>\n", file);
	free(bins.at);
}

void chart_comparison(FILE *file, const struct comparison *comparison)
{
	struct histogram rests[SIDES] = { without_zeros(comparison->values[OLD]),
					  without_zeros(comparison->values[NEW]) };
	bool zeros = rests[OLD].count + rests[NEW].count <
		     comparison->values[OLD]->count + comparison->values[NEW]->count;
	bins_t bins = comparison_bins(
		&(struct comparison){ .values = { &rests[OLD], &rests[NEW] } }, BINS);
	double step = (double)(WIDTH - MARGIN) / (double)MAX(bins.count, 8), highest = 0;
	SCOPED char *title = comparison_title(comparison);
	SCOPED char *caption =
		concat(" per call: <span class=old>old</span> and <span class=new>new</span>",
		       zeros ? ", without calls that read 0" : "", NULL);

	begin_figure(file, "histogram", title, comparison->measure->name, caption);
	EACH (bin, bins)
		highest = fmax(highest, fmax(comparison_share(comparison, OLD, bin),
					     comparison_share(comparison, NEW, bin)));
	print_label(file, MARGIN - 4, 10, "end", format_ratio(100 * highest, true));
	EACH (bin, bins) {
		double x = MARGIN + step * (double)(bin - bins.at);

		for (int side = 0; side < SIDES; side++) {
			double height =
				ceil(HEIGHT * comparison_share(comparison, side, bin) / highest);

			fprintf(file, "<rect class=%s x=%.1f y=%.0f width=%.1f height=%.0f",
				side == OLD ? "old" : "new", x + side * (step - 1) / 2,
				HEIGHT - height, (step - 1) / 2, height);
			end_cell(file, bin, comparison->measure->unit,
				 histogram_between(comparison->values[side], bin->lowest,
						   bin->highest));
		}
		print_bin_label(file, &bins, bin - bins.at, x, comparison->measure->unit);
	}
	fputs("</svg></figure>\n", file);
	free(bins.at);
}

static double curve_height(const struct row *row, size_t v, enum statistic statistic,
			   double decades)
{
	return HEIGHT -
	       (HEIGHT - 8) * log10(histogram_statistic(&row->values[v], statistic) + 1) / decades;
}

void chart_curve(FILE *file, const char *title, const struct row *rows, size_t count, size_t v,
		 const struct measure *measure)
{
	double decades = 1, step = (double)(WIDTH - MARGIN) / (double)count;

	begin_figure(file, "curve", title, measure->name,
		     " per call: the median, and a line up to p99");
	for (size_t i = 0; i < count; i++)
		decades = fmax(decades,
			       ceil(log10(histogram_statistic(&rows[i].values[v], P99) + 1)));
	for (int decade = 1; decade <= (int)decades; decade++)
		print_label(file, MARGIN - 4, (int)(HEIGHT + 3 - (HEIGHT - 8) * decade / decades),
			    "end", format_value(pow(10, decade), measure->unit));
	fputs("<polyline points='", file);
	for (size_t i = 0; i < count; i++)
		if (rows[i].values[v].count &&
		    rows[i].labels.at[rows[i].labels.count - 1].form == FORM_NATURAL)
			fprintf(file, "%.1f,%.1f ", MARGIN + step * ((double)i + 0.5),
				curve_height(&rows[i], v, P50, decades));
	fputs("'/>", file);
	for (const struct row *row = rows; row < rows + count; row++) {
		struct figure size = format_size(&row->labels.at[row->labels.count - 1]);
		double x = MARGIN + step * ((double)(row - rows) + 0.5),
		       y = curve_height(row, v, P50, decades);

		if (!row->values[v].count)
			continue;
		fprintf(file,
			"<line x1=%.1f x2=%.1f y1=%.1f y2=%.1f /><circle cx=%.1f cy=%.1f "
			"r=3><title>",
			x, x, y, curve_height(row, v, P99, decades), x, y);
		html_text(file, "%s: %s call%s, p50 %s, p99 %s", size.text, format_calls(row).text,
			  plural(row_calls(row)), format_statistic(row, v, P50, measure->unit).text,
			  format_statistic(row, v, P99, measure->unit).text);
		fputs("</title></circle>", file);
		size.text[strcspn(size.text, " ")] = '\0';
		if ((size_t)(row - rows) % (count / 14 + 1) == 0)
			print_label(file, x, HEIGHT + AXIS - 3, "middle", size);
	}
	fputs("</svg></figure>\n", file);
}

static double seconds_of(const struct profile *interval)
{
	return (double)interval->started.tv_sec +
	       (double)(interval->started.tv_nsec + interval->start_ns) / 1e9;
}

/* Intervals go to their column by the clock, so those of several hosts line up. */
static double fill_heat(const struct saved *run, const struct row *total, size_t v,
			const bins_t *bins, size_t columns, uint64_t cells[][HEAT_ROWS])
{
	double first = INFINITY, last = 0;

	EACH (interval, run->intervals) {
		first = fmin(first, seconds_of(interval));
		last = fmax(last, seconds_of(interval));
	}
	EACH (interval, run->intervals) {
		size_t column = last > first ? (size_t)round((seconds_of(interval) - first) /
							     (last - first) * (double)(columns - 1))
					     : 0;

		EACH (row, interval->rows)
			for (size_t i = 0; row->subject == total->subject && i < bins->count; i++)
				cells[MIN(column, columns - 1)][i] += histogram_between(
					&row->values[v], bins->at[i].lowest, bins->at[i].highest);
	}
	return last - first;
}

void chart_heat_map(FILE *file, const char *title, const struct saved *run, const struct row *total,
		    size_t v)
{
	const struct measure *measure = &run->total.measures.at[v];
	bins_t bins = histogram_bins(&total->values[v], HEAT_ROWS);
	size_t columns = MIN(MAX(run->intervals.count / run->runs, 1), HEAT_COLUMNS);
	uint64_t cells[HEAT_COLUMNS][HEAT_ROWS] = {}, hottest = 1;
	double seconds = fill_heat(run, total, v, &bins, columns, cells);
	double width = (double)(WIDTH - MARGIN) / (double)columns,
	       height = HEIGHT / (double)bins.count;

	begin_figure(file, "heat", title, measure->name, " over time: darker is more calls");
	for (size_t i = 0; i < columns * HEAT_ROWS; i++)
		hottest = MAX(hottest, cells[i / HEAT_ROWS][i % HEAT_ROWS]);
	for (size_t i = 0; i < bins.count; i++) {
		double y = HEIGHT - height * (double)(i + 1);

		if (i % (bins.count / 6 + 1) == 0)
			print_label(file, MARGIN - 4, (int)(y + height), "end",
				    format_value((double)bins.at[i].lowest, measure->unit));
		for (size_t column = 0; column < columns; column++) {
			if (!cells[column][i])
				continue;
			fprintf(file, "<rect x=%.1f y=%.1f width=%.1f height=%.1f opacity=%.2f",
				MARGIN + width * (double)column, y, width, height,
				0.08 + 0.92 * sqrt((double)cells[column][i] / (double)hottest));
			end_cell(file, &bins.at[i], measure->unit, cells[column][i]);
		}
	}
	print_label(file, MARGIN, HEIGHT + AXIS - 3, "start", (struct figure){ "0" });
	print_label(file, WIDTH, HEIGHT + AXIS - 3, "end", format_value(seconds * 1e9, "ns"));
	fputs("</svg></figure>\n", file);
	free(bins.at);
}
