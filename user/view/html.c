#include "view/html.h"

#include <math.h>

#include "support/notes.h"
#include "support/text.h"
#include "view/diff.h"
#include "view/report.h"

enum {
	MOST_CHARTED = 200,
	OPEN_CHARTS = 3,
	TEXT_WIDTH = 120
};

extern const char page_head[];

static void escape(FILE *file, const char *text)
{
	for (; *text; text++)
		fprintf(file, strchr("&<>\"'", *text) ? "&#%d;" : "%c", *text);
}

void html_text(FILE *file, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *raw = vformatted(format, arguments), *safe = text_for_terminal(raw);
	va_end(arguments);

	escape(file, safe);
}

static void print_headings(FILE *file, const char *first, const char *const others[])
{
	fputs("<table><thead><tr><th><button>", file);
	html_text(file, "%s", first);
	for (; *others; others++)
		fprintf(file, "</button><th><button>%s", *others);
	fputs("</button><tbody>\n", file);
}

static void print_figure(FILE *file, double value, const char *class, const char *prefix,
			 struct figure figure)
{
	fprintf(file, *class ? "<td class=%s" : "<td", class);
	if (!isnan(value))
		fprintf(file, " data-value=%.15g", fmin(value, 1e300));
	fprintf(file, ">%s%s", prefix, figure.text);
}

static void print_event(FILE *file, const struct profile *profile, size_t v)
{
	const struct measure *measure = &profile->measures.at[v];
	bool with_object = has_several_objects(profile);

	print_headings(file, measure->name,
		       (const char *[]){ "calls", "total", "self", "mean", "min", "p50", "p90",
					 "p99", "max", NULL });
	EACH (row, profile->rows) {
		SCOPED char *title = row_title(profile, row, with_object);

		if (!is_worth_showing(profile, row))
			continue;
		fputs("<tr><td>", file);
		html_text(file, "%s", title);
		print_figure(file, (double)row_calls(row), "", "", format_count(row_calls(row)));
		for (int i = 0; i < STATISTICS; i++)
			print_figure(file, histogram_statistic(&row->values[v], i), "", "",
				     format_statistic(row, v, i, measure->unit));
		fputc('\n', file);
	}
	fputs("</table>\n", file);
}

static void print_changes(FILE *file, const comparisons_t *changes)
{
	fputs("<h2>Changes</h2><p class=about>Those in bold are beyond noise.", file);
	EACH (one, *changes) {
		if (one == changes->at || one[-1].measure != one->measure) {
			fputs(one == changes->at ? "" : "</table>", file);
			print_headings(file, one->measure->name,
				       (const char *[]){ "calls", "change", "old p50", "new p50",
							 "p50", "p90", "p99", NULL });
		}
		SCOPED char *title = comparison_title(one);

		fputs("<tr><td>", file);
		html_text(file, "%s", title);
		print_figure(file, one->calls.new, "", "", format_value(one->calls.new, ""));
		print_figure(file, change_share(&one->calls), "", "", format_change(&one->calls));
		print_figure(file, one->at[0].old, "", "",
			     format_value(one->at[0].old, one->measure->unit));
		print_figure(file, one->at[0].new, "", "",
			     format_value(one->at[0].new, one->measure->unit));
		for (const struct change *change = one->at; change < one->at + PERCENTILES;
		     change++)
			print_figure(file, change_share(change),
				     !change->beyond_noise	 ? ""
				     : change->new > change->old ? "worse"
								 : "better",
				     "", format_change(change));
		fputc('\n', file);
	}
	fputs("</table>\n", file);
}

static void print_charts(FILE *file, const struct saved *run, const struct profile *flat)
{
	bool with_object = has_several_objects(flat);
	size_t shown = 0;

	fputs("<h2>Each call</h2>\n", file);
	EACH (row, flat->rows) {
		SCOPED char *title = row_title(flat, row, with_object);

		if (!row->values[0].count || shown++ >= MOST_CHARTED)
			continue;
		fprintf(file, "<details%s><summary>", shown <= OPEN_CHARTS ? " open" : "");
		html_text(file, "%s", title);
		fputs("</summary>\n", file);
		for (size_t i = 0; i < flat->measures.count; i++) {
			size_t v = shown_event(flat, i);

			if (row->values[v].count)
				chart_histogram(file, &row->values[v], &flat->measures.at[v]);
			if (row->values[v].count && run->intervals.count && !row->labels.count)
				chart_heat_map(file, run, row, v);
		}
		fputs("</details>\n", file);
	}
	if (shown > MOST_CHARTED)
		fprintf(file, "<p class=about>The %zu with the least time have no charts.\n",
			shown - MOST_CHARTED);
}

static void print_curves(FILE *file, const struct profile *flat)
{
	EACH (row, flat->rows) {
		size_t length = curve_length(flat, row);

		if (!length)
			continue;
		SCOPED char *title = curve_title(flat, row);

		fputs("<h2>", file);
		html_text(file, "%s", title);
		fputs("</h2>\n", file);
		for (size_t i = 0; i < flat->measures.count; i++)
			chart_curve(file, row, length, shown_event(flat, i),
				    &flat->measures.at[shown_event(flat, i)]);
		row += length - 1;
	}
}

/* What a text view prints, which is safe but for HTML's own marks. */
static void print_as_text(FILE *file, const struct profile *profile,
			  void (*print)(FILE *, const struct profile *, const struct style *))
{
	SCOPED char *text = NULL;
	size_t size;
	FILE *memory = open_memstream(&text, &size);

	print(memory, profile, &(struct style){ TEXT_WIDTH });
	fclose(memory);
	fputs("<pre>", file);
	escape(file, text);
	fputs("</pre>\n", file);
}

static void print_origin(FILE *file, const struct profile *profile)
{
	const struct provenance *origin = &profile->origin;
	const char *facts[] = { origin->host, origin->kernel, origin->cpu };
	const char *name = profile->rows.count ? profile->rows.at[0].subject->object : "";

	fputs("<title>", file);
	html_text(file, "funcstat: %s", lbasename(name));
	fputs("</title>\n<h1>", file);
	html_text(file, "%s", *origin->command ? "" : lbasename(name));
	for (char *const *word = origin->command; *word; word++)
		html_text(file, "%s ", *word);
	fprintf(file, "</h1>\n<p class=about>Measured by funcstat for %s, from %s",
		format_value((double)profile->duration_ns, "ns").text,
		format_date(profile->started, 0).text);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		if (facts[i])
			html_text(file, " · %s", facts[i]);
	EACH (whole, *origin->notes) {
		SCOPED_STRINGS parts = note_parts(*whole);
		char **note = parts.at;

		fputs("<br>", file);
		html_text(file, "Note: %s", *note);
	}
}

void print_html(FILE *file, const struct saved *run, const comparisons_t *changes)
{
	struct profile flat = profile_view(&run->total, KEEP_LABELS);

	fputs(page_head, file);
	print_origin(file, &flat);
	if (changes)
		print_changes(file, changes);
	print_curves(file, &flat);
	fputs("<h2>Functions</h2>\n", file);
	for (size_t i = 0; i < flat.measures.count; i++)
		print_event(file, &flat, shown_event(&flat, i));
	print_as_text(file, &flat, flat.branches ? print_branches : print_footnotes);
	fputs(run->total.tree ? "<h2>Call tree</h2>\n" : "", file);
	for (size_t i = 0; run->total.tree && i < flat.measures.count; i++)
		chart_flames(file, &run->total, shown_event(&flat, i));
	print_charts(file, run, &flat);
	fputs("</html>\n", file);
	profile_free(&flat);
}
