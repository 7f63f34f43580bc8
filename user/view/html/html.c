/* The page: the finding and its pictures first, then the tables, with one event shown at a time. */
#include "view/html/html.h"

#include <math.h>

#include "support/notes.h"
#include "support/text.h"
#include "view/text/diff.h"
#include "view/text/explain.h"
#include "view/text/text.h"

enum {
	MOST_CHARTED = 200,
	FIRST_CHARTS = 4,
	TEXT_WIDTH = 120
};

extern const char page_head[];

struct page {
	FILE *file;
	const struct saved *run;
	struct profile flat;
	const comparisons_t *changes; /* or NULL */
};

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

void html_element(FILE *file, const char *tag, const char *text)
{
	fprintf(file, "<%s>", tag);
	html_text(file, "%s", text);
	fprintf(file, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

/* Takes what a text view has printed, which is safe but for HTML's own marks. */
static void print_preformatted(FILE *file, char *text)
{
	if (text[strspn(text, "\n")]) {
		fputs("<pre>", file);
		escape(file, text + strspn(text, "\n"));
		fputs("</pre>\n", file);
	}
	free(text);
}

static void print_origin(FILE *file, const struct profile *profile)
{
	const struct provenance *origin = &profile->origin;
	const char *facts[] = { origin->host, origin->kernel, origin->cpu };
	const char *name = profile->rows.count ? profile->rows.at[0].subject->object
			   : origin->command && *origin->command ? *origin->command
								 : "profile";

	fputs("<title>", file);
	html_text(file, "funcstat: %s", lbasename(name));
	fputs("</title>\n<h1>", file);
	html_text(file, "%s", origin->command && *origin->command ? "" : lbasename(name));
	for (char *const *word = origin->command; word && *word; word++)
		html_text(file, "%s ", *word);
	fprintf(file, "</h1>\n<p class=about>Measured by funcstat for %s, from %s",
		format_value((double)profile->duration_ns, "ns").text,
		format_date(profile->started, 0).text);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		if (facts[i])
			html_text(file, " · %s", facts[i]);
	fputs("</p>\n", file);
}

static void print_heaviest(FILE *file, const struct profile *flat)
{
	const struct row *heaviest = flat->rows.at;

	EACH (row, flat->rows)
		heaviest = row_compare_weights(row, heaviest) < 0 ? row : heaviest;
	if (!heaviest || !heaviest->values[0].count) {
		html_element(file, "p class=finding", "No call was measured.");
		return;
	}
	SCOPED char *title = row_title(flat, heaviest, false);
	SCOPED char *sentence = formatted("%s%s: %s call%s, with a median of %s and a p99 of %s.",
					  title, flat->rows.count > 1 ? " has the most time" : "",
					  format_calls(heaviest).text, plural(row_calls(heaviest)),
					  format_statistic(heaviest, 0, P50, "ns").text,
					  format_statistic(heaviest, 0, P99, "ns").text);

	html_element(file, "p class=finding", sentence);
}

static void print_explanation(FILE *file, const struct profile *flat, const struct row *row)
{
	SCOPED char *sentence = explanation_sentence(flat, row),
		    *named = concat(row->subject->name, ": ", sentence, NULL);
	char *details = NULL;
	size_t size;
	FILE *memory = open_memstream(&details, &size);

	html_element(file, "p class=finding", named);
	for (int kind = 0; kind < GROUPS; kind++)
		flames_of_group(file, &row->explanation->groups[kind], group_names[kind]);
	print_explanation_details(memory, flat, row, &(struct style){ TEXT_WIDTH });
	fclose(memory);
	print_preformatted(file, details);
}

static void print_findings(const struct page *page)
{
	SCOPED_STRINGS findings =
		page->changes ? comparison_findings(page->changes) : (struct strings){};

	EACH (finding, findings)
		html_element(page->file, "p class=finding", *finding);
	EACH (row, page->flat.rows)
		if (page->flat.explains && row->explanation && is_worth_showing(&page->flat, row))
			print_explanation(page->file, &page->flat, row);
	if (!page->changes && !page->flat.explains)
		print_heaviest(page->file, &page->flat);
	print_preformatted(page->file, text_of(&page->flat, print_losses, TEXT_WIDTH));
}

static void print_curves(FILE *file, const struct profile *flat, size_t v)
{
	EACH (row, flat->rows) {
		size_t length = curve_length(flat, row);

		if (!length)
			continue;
		SCOPED char *title = curve_title(flat, row);

		chart_curve(file, title, row, length, v, &flat->measures.at[v]);
		row += length - 1;
	}
}

/* Draws the charts of the rows in this range. Returns how many rows have charts. */
static size_t print_charts(const struct page *page, size_t v, size_t first, size_t end)
{
	const struct measure *measure = &page->flat.measures.at[v];
	bool with_object = has_several_objects(&page->flat);
	size_t place = 0;

	for (size_t i = 0; page->changes && i < page->changes->count; i++) {
		const struct comparison *one = &page->changes->at[i];

		if (!strcmp(one->measure->name, measure->name) &&
		    (one->values[OLD]->count || one->values[NEW]->count) && place++ >= first &&
		    place <= end)
			chart_comparison(page->file, one);
	}
	EACH (row, page->flat.rows) {
		if (!row->values[v].count || (!page->changes && (place++ < first || place > end)))
			continue;
		SCOPED char *title = row_title(&page->flat, row, with_object);

		if (!page->changes)
			chart_histogram(page->file, title, &row->values[v], measure);
		if (page->run->intervals.count && !row->labels.count &&
		    (!page->changes || (!first && row - page->flat.rows.at < FIRST_CHARTS)))
			chart_heat_map(page->file, title, page->run, row, v);
	}
	return place;
}

static void print_event(const struct page *page, size_t v, bool shown)
{
	FILE *file = page->file;

	fprintf(file, "<section%s>\n", shown ? "" : " hidden");
	print_curves(file, &page->flat, v);
	size_t charts = print_charts(page, v, 0, FIRST_CHARTS);

	if (charts > FIRST_CHARTS) {
		fprintf(file, "<details><summary>%zu more charts</summary>\n",
			(charts < MOST_CHARTED ? charts : MOST_CHARTED) - FIRST_CHARTS);
		print_charts(page, v, FIRST_CHARTS, MOST_CHARTED);
		fputs("</details>\n", file);
	}
	if (page->run->total.tree)
		flames_of_tree(file, &page->run->total, v);
	if (page->changes)
		table_of_changes(file, page->changes, page->flat.measures.at[v].name);
	table_of_rows(file, &page->flat, v);
	fputs("</section>\n", file);
}

static void print_events(const struct page *page)
{
	const struct profile *flat = &page->flat;
	size_t first = page->changes ? (size_t)profile_find(flat, page->changes->at->measure->name)
				     : shown_event(flat, 0);

	first = is_event_worth_showing(flat, first) ? first : 0;
	fputs(flat->measures.count > 1 ? "<nav>" : "<nav hidden>", page->file);
	for (size_t v = 0; v < flat->measures.count; v++) {
		fprintf(page->file, "<label><input type=radio name=event value=%zu%s> ", v,
			v == first ? " checked" : "");
		html_text(page->file, "%s", flat->measures.at[v].name);
		fputs("</label>", page->file);
	}
	fputs("</nav>\n", page->file);
	for (size_t v = 0; v < flat->measures.count; v++)
		print_event(page, v, v == first);
}

static void print_notes(FILE *file, const struct profile *profile)
{
	fputs("<details class=notes><summary>Notes on this run</summary>\n", file);
	EACH (whole, *profile->origin.notes) {
		SCOPED_STRINGS parts = note_parts(*whole);

		html_element(file, "p", parts.at[0]);
	}
	if (!profile->sampling)
		print_preformatted(file, text_of(profile, print_footnotes, TEXT_WIDTH));
	fputs("</details>\n", file);
}

void print_sampled_html(FILE *file, const struct profile *profile, const struct shifts *shifts)
{
	fputs(page_head, file);
	print_origin(file, profile);
	html_of_sampling(file, profile, shifts);
	if (profile->origin.notes->count)
		print_notes(file, profile);
	fputs("</html>\n", file);
}

void print_html(FILE *file, const struct saved *run, const comparisons_t *changes)
{
	struct page page = { file, run, profile_view(&run->total, KEEP_LABELS), changes };
	SCOPED char *method = changes ? comparison_method(changes) : NULL;

	fputs(page_head, file);
	print_origin(file, &page.flat);
	print_findings(&page);
	if (page.flat.branches)
		print_preformatted(file, text_of(&page.flat, print_branches, TEXT_WIDTH));
	print_events(&page);
	if (method)
		html_element(file, "p class=about", method);
	print_notes(file, &page.flat);
	fputs("</html>\n", file);
	profile_free(&page.flat);
}
