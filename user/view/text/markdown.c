/* Tables for a pull request. */
#include <ctype.h>
#include <limits.h>
#include <math.h>

#include "support/text.h"
#include "view/text/diff.h"
#include "view/text/explain.h"
#include "view/text/sampled.h"
#include "view/text/text.h"

/* An entity is never markup, whichever dialect reads it. */
static void print_text(FILE *file, const char *text)
{
	SCOPED char *safe = text_for_terminal(text);

	for (const char *c = safe; *c; c++) {
		bool inside_word = *c == '_' && c > safe && isalnum((unsigned char)c[-1]) &&
				   isalnum((unsigned char)c[1]);

		fprintf(file, strchr("\\`*_[]<>|&~#@$", *c) && !inside_word ? "&#%d;" : "%c", *c);
	}
}

/* They end with NULL. */
static void print_cells(FILE *file, const char *const cells[])
{
	for (; *cells; cells++) {
		fputs("| ", file);
		print_text(file, *cells);
		fputc(' ', file);
	}
	fputs("|\n", file);
}

static void print_paragraph(FILE *file, const char *before, const char *text)
{
	fputs(before, file);
	print_text(file, text);
	fputc('\n', file);
}

void print_shifts_markdown(FILE *file, const struct shifts *shifts)
{
	SCOPED_STRINGS findings = shifts_findings(shifts);

	EACH (finding, findings)
		print_paragraph(file, "- ", *finding);
}

void print_diff_markdown(FILE *file, const comparisons_t *comparisons)
{
	SCOPED_STRINGS findings = comparison_findings(comparisons);
	SCOPED char *method = comparison_method(comparisons);

	EACH (finding, findings)
		print_paragraph(file, "- ", *finding);
	fputs("\n| function | event | old p50 | new p50 | change | 95% range | p99 | verdict |\n"
	      "|---|---|--:|--:|--:|--:|--:|---|\n",
	      file);
	EACH (one, *comparisons) {
		const struct change *median = one->at;
		SCOPED char *title = comparison_title(one);
		SCOPED char *range = isfinite(median->low + median->high)
					     ? formatted("%+.1f%% to %+.1f%%", 100 * median->low,
							 100 * median->high)
					     : xstrdup("-");

		print_cells(file,
			    (const char *[]){ title, one->measure->name,
					      format_side(median, OLD, one->measure->unit).text,
					      format_side(median, NEW, one->measure->unit).text,
					      format_change(median).text, range,
					      format_change(&one->at[PERCENTILES - 1]).text,
					      direction_names[one->verdict], NULL });
	}
	print_paragraph(file, "\n", method);
}

static void print_row(FILE *file, const struct profile *profile, const struct row *row, size_t v)
{
	SCOPED char *title = profile->tree ? row_stack(row)
					   : row_title(profile, row, has_several_objects(profile));
	const char *unit = profile->measures.at[v].unit;

	print_cells(file,
		    (const char *[]){ title, profile->measures.at[v].name, format_calls(row).text,
				      format_statistic(row, v, SUM, unit).text,
				      format_statistic(row, v, MEAN, unit).text,
				      format_statistic(row, v, P50, unit).text,
				      format_statistic(row, v, P99, unit).text,
				      format_statistic(row, v, MAXIMUM, unit).text, NULL });
}

void print_markdown(FILE *file, const struct profile *profile)
{
	SCOPED char *notes = text_of(profile, print_footnotes, INT_MAX / 2);

	EACH (row, profile->rows) {
		SCOPED char *sentence = profile->explains && row->explanation
						? explanation_sentence(profile, row)
						: NULL;

		if (sentence) {
			print_text(file, row->subject->name);
			print_paragraph(file, ": ", sentence);
			fputc('\n', file);
		}
	}
	fputs("| function | event | calls | total | mean | p50 | p99 | max "
	      "|\n|---|---|--:|--:|--:|--:|--:|--:|\n",
	      file);
	for (size_t i = 0; i < profile->measures.count; i++)
		EACH (row, profile->rows)
			if (is_worth_showing(profile, row) &&
			    is_event_worth_showing(profile, shown_event(profile, i)))
				print_row(file, profile, row, shown_event(profile, i));
	for (char *rest = notes, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			print_paragraph(file, "\n", line);
}
