/* The columns of `top`. The table also makes their help. */
#include "top/table.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "support/text.h"
#include "view/short_names.h"
#include "view/text/text.h"

enum {
	OBJECT_WIDTH = 18,
	WIDE = 110,
	NARROWEST_NAME = 12,
	MOST_SAMPLED = 30
};

static const struct row *row_of(const struct top_table *table, const struct line *line)
{
	return line->rows[table->totals];
}

static double seconds_of(const struct top_table *table, const struct line *line)
{
	return (double)(table->spans[table->totals].duration_ns - table->totals * line->probed_at) /
	       1e9;
}

static const struct histogram *values_of(const struct top_table *table, const struct line *line)
{
	const struct row *row = row_of(table, line);

	return row && row->values[table->event].count ? &row->values[table->event] : NULL;
}

static double sample_share(const struct top_table *table, const struct line *line)
{
	return 100.0 * (double)line->samples[table->totals] / (double)table->samples[table->totals];
}

static double blocked_share(const struct top_table *table, const struct line *line)
{
	const struct row *row = row_of(table, line);

	if (table->sampled_event)
		return 100.0 * (double)line->blocked[table->totals] /
		       (double)table->spans[table->totals].duration_ns;
	return row ? histogram_statistic(&row->values[table->off_cpu], SELF) / 1e7 /
			       seconds_of(table, line) /
			       row_observed(&table->spans[table->totals], row)
		   : NAN;
}

static double call_rate(const struct top_table *table, const struct line *line)
{
	const struct row *row = row_of(table, line);

	return row ? row_estimate(&table->spans[table->totals], row) / seconds_of(table, line)
		   : NAN;
}

static double time_share(const struct top_table *table, const struct line *line)
{
	const struct row *row = row_of(table, line);

	return row ? (row->values[0].count || row_not_timed(row)
			      ? histogram_statistic(row->values, SELF)
			      : 0) /
			       1e7 / seconds_of(table, line) /
			       row_observed(&table->spans[table->totals], row)
		   : NAN;
}

static double mean(const struct top_table *table, const struct line *line)
{
	return values_of(table, line) ? histogram_mean(values_of(table, line)) : NAN;
}

static double p50(const struct top_table *table, const struct line *line)
{
	return values_of(table, line) ? (double)histogram_percentile(values_of(table, line), 50)
				      : NAN;
}

static double p99(const struct top_table *table, const struct line *line)
{
	return values_of(table, line) ? (double)histogram_percentile(values_of(table, line), 99)
				      : NAN;
}

static double ipc(const struct top_table *table, const struct line *line)
{
	return row_of(table, line) ? ratio_value(table->ipc, row_of(table, line)) : NAN;
}

static double growth(const struct top_table *table, const struct line *line)
{
	(void)table;
	return line->trend[TREND_LENGTH - 1] / line->trend[TREND_LENGTH - 2];
}

const struct column columns[] = {
	{ "function", "* has exact probes, ! also calls that were not measured", 0, NULL,
	  SHOWS_NAME },
	{ "samples", "its share of all samples", 9, sample_share, SHOWS_PERCENT },
	{ "calls/s", "calls that ended, a second; ~ or > is an estimate", 9, call_rate,
	  SHOWS_RATE },
	{ "time", "own wall time over elapsed time; threads add up", 7, time_share, SHOWS_PERCENT },
	{ "blocked", "own time off the CPU over elapsed time; threads add up", 9, blocked_share,
	  SHOWS_PERCENT },
	{ "mean", "of the chosen event, per call; > is a lower bound", 8, mean, SHOWS_EVENT },
	{ "p50", "its median; ~ is within the probes' noise", 8, p50, SHOWS_EVENT },
	{ "p99", "its 99th percentile", 8, p99, SHOWS_EVENT },
	{ "IPC", "instructions per cycle", 5, ipc, SHOWS_RATIO },
	{ "trend", "calls or samples at each refresh; sorts by growth", 9, growth, SHOWS_TREND },
};
const size_t column_count = ARRAY_SIZE(columns);

bool column_is_shown(const struct top_table *table, const struct column *column)
{
	if (column->value == sample_share)
		return table->sampled_event;
	if (column->value == blocked_share)
		return table->off_cpu >= 0;
	return column->value != ipc || table->ipc;
}

static int width_of(const struct column *column, const struct style *style)
{
	int extra = column->shows == SHOWS_TREND ? MAX(style->width - WIDE, 0) / 2 : 0;

	return MIN(column->width + extra, TREND_LENGTH);
}

static void print_trend(FILE *file, const struct line *line, int length, bool unicode)
{
	static const char *const levels[2][9] = {
		{ " ", "_", ".", "-", "=", "+", "*", "%", "#" },
		{ " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	};
	const double *trend = line->trend + TREND_LENGTH - length;
	double highest = 0;

	for (int i = 0; i < length; i++)
		highest = fmax(highest, trend[i]);
	fputc(' ', file);
	for (int i = 0; i < length; i++)
		fputs(levels[unicode][trend[i] > 0 ? (int)ceil(trend[i] / highest * 8) : 0], file);
}

static char *cell_of(const struct top_table *table, const struct column *column,
		     const struct line *line)
{
	const char *unit = table->spans[0].measures.at[table->event].unit;
	const char *arrow = table->reversed ? "-" : "+";

	if (!line)
		return concat(column->heading, column == &columns[table->sort_column] ? arrow : "",
			      NULL);
	if (column->shows == SHOWS_NAME)
		return xstrdup(line->name);
	if (!line->subject && column->value != sample_share && column->value != blocked_share)
		return xstrdup(column->shows == SHOWS_RATE ? "sampled" : "");
	double value = column->value(table, line);

	if (column->shows == SHOWS_EVENT && !isnan(value))
		return xstrdup(format_statistic(row_of(table, line), table->event,
						column->value == mean  ? MEAN
						: column->value == p50 ? P50
								       : P99,
						unit)
				       .text);
	if (column->shows == SHOWS_PERCENT || column->shows == SHOWS_RATIO)
		return xstrdup(format_ratio(value, column->shows == SHOWS_PERCENT).text);
	bool estimate = !isnan(value) &&
			row_observed(&table->spans[table->totals], row_of(table, line)) < 1;

	return concat(!estimate			      ? ""
		      : row_of(table, line)->seen.low ? ">"
						      : "~",
		      format_value(value, "").text, NULL);
}

static void print_name(FILE *file, const struct top_table *table, const char *name, int width,
		       bool whole)
{
	SCOPED char *safe = text_for_terminal(name);
	const char *rival = NULL;

	if (whole && text_width(safe) > width) {
		fprintf(file, "%s\n%*s", safe, 1 + width, "");
		return;
	}
	if (text_width(name) > width)
		EACH (line, table->lines)
			rival = name_rival(name, rival, (*line)->name);
	SCOPED char *shown = name_shorten(name, rival, width);

	print_cell(file, shown, width);
}

static char mark_of(const struct top_table *table, const struct line *line)
{
	const struct row *row = line ? row_of(table, line) : NULL;

	if (row && row_calls(row) != (int64_t)row->values[table->event].count)
		return '!';
	return line && line->subject && table->sampled_event ? '*' : ' ';
}

char *top_table_format(const struct top_table *table, const struct line *line,
		       const struct style *style)
{
	int name_width = style->width - 1 - (style->width >= WIDE ? OBJECT_WIDTH + 1 : 0);
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	for (const struct column *column = columns; column < columns + column_count; column++)
		name_width -= column_is_shown(table, column) ? width_of(column, style) : 0;
	fputc(mark_of(table, line), file);
	for (const struct column *column = columns; column < columns + column_count; column++) {
		if (!column_is_shown(table, column))
			continue;
		SCOPED char *cell = cell_of(table, column, line);

		if (column->shows == SHOWS_TREND && line) {
			print_trend(file, line, width_of(column, style) - 1, style->unicode);
		} else if (column->shows != SHOWS_NAME) {
			fprintf(file, "%*s", width_of(column, style), cell);
		} else {
			print_name(file, table, cell, MAX(name_width, NARROWEST_NAME),
				   style->whole_names);
			if (style->width < WIDE)
				continue;
			fputc(' ', file);
			print_cell(file, line ? lbasename(line->object) : "object", OBJECT_WIDTH);
		}
	}
	fclose(file);
	return text;
}

char *top_table_summary(const struct top_table *table)
{
	const struct profile *span = &table->spans[table->totals];
	SCOPED char *samples =
		table->sampled_event
			? formatted(", %s samples of %s",
				    format_count((int64_t)table->samples[table->totals]).text,
				    table->sampled_event)
			: xstrdup("");

	SCOPED char *chain = xstrdup("");

	EACH (name, table->callees)
		chain = reconcat(chain, chain, *chain ? " < " : "callers of ", *name, NULL);
	return formatted("%s%s%s %s, %s per call%s%s", chain, *chain ? ", " : "",
			 table->totals ? "total of" : "last",
			 format_value((double)span->duration_ns, "ns").text,
			 span->measures.at[table->event].name, samples,
			 table->paused ? ", PAUSED" : "");
}

void top_table_print(FILE *file, const struct top_table *table, const struct style *style)
{
	const struct profile *span = &table->spans[table->totals];
	SCOPED char *summary = top_table_summary(table);
	size_t count =
		table->sampled_event ? MIN(table->shown.count, MOST_SAMPLED) : table->shown.count;

	fputc('\n', file);
	print_wrapped(file, style->width, 2, "%s  %s",
		      format_date(span->started, span->start_ns + span->duration_ns).text, summary);
	for (size_t i = 0; i <= count; i++) {
		SCOPED char *text =
			top_table_format(table, i ? table->shown.at[i - 1] : NULL, style);

		fprintf(file, "%s\n", text);
	}
	print_losses(file, span, style);
	print_estimates(file, span, style);
}
