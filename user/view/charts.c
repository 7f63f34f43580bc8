/* The pictures of the HTML report. */
#include <math.h>
#include <sys/param.h>

#include "profile/tree.h"
#include "support/text.h"
#include "view/html.h"

/* It needs size_t. */
#include <libiberty/hashtab.h>

enum {
	WIDTH = 520,
	HEIGHT = 130,
	MARGIN = 52,
	AXIS = 16,
	BINS = 40,
	HEAT_ROWS = 16,
	HEAT_COLUMNS = 120,
	FLAME = 21
};

static void begin_figure(FILE *file, const char *class, const char *event, const char *caption)
{
	fprintf(file, "<figure class=%s><figcaption>", class);
	html_text(file, "%s%s", event, caption);
	fprintf(file, "</figcaption><svg viewBox='0 0 %d %d'>", WIDTH, HEIGHT + AXIS);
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

void chart_histogram(FILE *file, const struct histogram *histogram, const struct measure *measure)
{
	bins_t bins = histogram_bins(histogram, BINS);
	double step = (double)(WIDTH - MARGIN) / (double)MAX(bins.count, 8);
	uint64_t highest = 1;

	begin_figure(file, "histogram", measure->name, " per call");
	EACH (bin, bins)
		highest = MAX(highest, bin->count);
	print_label(file, MARGIN - 4, 10, "end", format_value((double)highest, ""));
	for (size_t i = 0; i < bins.count; i++) {
		double height = ceil(HEIGHT * (double)bins.at[i].count / (double)highest),
		       x = MARGIN + step * (double)i;

		fprintf(file, "<rect x=%.1f y=%.0f width=%.1f height=%.0f", x, HEIGHT - height,
			step - 1, height);
		end_cell(file, &bins.at[i], measure->unit, bins.at[i].count);
		if (i % (bins.count / 8 + 1) == 0 && x < WIDTH - 40)
			print_label(file, x, HEIGHT + AXIS - 3, "start",
				    format_value((double)bins.at[i].lowest, measure->unit));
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

void chart_curve(FILE *file, const struct row *rows, size_t count, size_t v,
		 const struct measure *measure)
{
	double decades = 1, step = (double)(WIDTH - MARGIN) / (double)count;

	begin_figure(file, "curve", measure->name,
		     " per call by size: the median, and a line up to p99");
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
		html_text(file, "%s: %s call%s, p50 %s, p99 %s", size.text,
			  format_count(row_calls(row)).text, plural(row_calls(row)),
			  format_statistic(row, v, P50, measure->unit).text,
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

void chart_heat_map(FILE *file, const struct saved *run, const struct row *total, size_t v)
{
	const struct measure *measure = &run->total.measures.at[v];
	bins_t bins = histogram_bins(&total->values[v], HEAT_ROWS);
	size_t columns = MIN(MAX(run->intervals.count / run->runs, 1), HEAT_COLUMNS);
	uint64_t cells[HEAT_COLUMNS][HEAT_ROWS] = {}, hottest = 1;
	double seconds = fill_heat(run, total, v, &bins, columns, cells);
	double width = (double)(WIDTH - MARGIN) / (double)columns,
	       height = HEIGHT / (double)bins.count;

	begin_figure(file, "heat", measure->name, " over time: darker is more calls");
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

void chart_flames(FILE *file, const struct profile *tree, size_t v)
{
	const struct measure *measure = &tree->measures.at[v];
	size_t deepest = 0;
	SCOPED double *widths = flame_widths(tree, v, &deepest),
		      *left = xcalloc(MAX_DEPTH + 2, sizeof(double));
	double all = widths[tree->rows.count];

	if (all <= 0)
		return;
	fputs("<p class=about>", file);
	html_text(file, "%s", measure->name);
	fprintf(file, "</p><div class=flames style='height:%zupx'>\n", (deepest + 1) * FLAME);
	for (size_t i = 0; i < tree->rows.count; i++) {
		const struct row *row = &tree->rows.at[i];
		size_t depth = MIN(tree_depth(row), MAX_DEPTH);

		left[depth + 1] = left[depth];
		left[depth] += widths[i];
		if (widths[i] < all / 2000)
			continue;
		fprintf(file,
			"<div style='left:%.2f%%;width:%.2f%%;bottom:%zupx;background:hsl(%u 85%% "
			"68%%)' title='",
			100 * left[depth + 1] / all, 100 * widths[i] / all, depth * FLAME,
			10 + htab_hash_string(row->subject->name) % 40);
		html_text(
			file, "%s: %s call%s, total %s, self %s", row->subject->name,
			format_count(row_calls(row)).text, plural(row_calls(row)),
			format_value(histogram_statistic(&row->values[v], SUM), measure->unit).text,
			format_value(histogram_statistic(&row->values[v], SELF), measure->unit)
				.text);
		fputs("'>", file);
		html_text(file, "%s", row->subject->name);
		fputs("</div>\n", file);
	}
	fputs("</div>\n", file);
}
