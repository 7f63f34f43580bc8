/* The sortable tables of the HTML report. */
#include <math.h>
#include <sys/param.h>

#include "profile/ratios.h"
#include "view/html/html.h"
#include "view/text/diff.h"
#include "view/text/text.h"

static void print_headings(FILE *file, const char *first, const char *const others[])
{
	fputs("<table><thead><tr><th><button>", file);
	html_text(file, "%s", first);
	for (; *others; others++)
		fprintf(file, "</button><th><button>%s", *others);
	fputs("</button><tbody>\n", file);
}

static void print_figure(FILE *file, double value, const char *class, struct figure figure)
{
	fprintf(file, *class ? "<td class=%s" : "<td", class);
	if (!isnan(value))
		fprintf(file, " data-value=%.15g", fmin(value, 1e300));
	fprintf(file, ">%s", figure.text);
}

void table_of_rows(FILE *file, const struct profile *profile, size_t v)
{
	const struct measure *measure = &profile->measures.at[v];
	bool with_object = has_several_objects(profile);

	const char *headings[STATISTICS + MAX_VALUES + 3] = {
		"calls", "total", "self", "mean", "min",
		"p50",	 "p90",	  "p99",  "max",  profile->per ? "per unit" : NULL
	};
	size_t count = 1 + STATISTICS + !!profile->per;
	ratios_t ratios = ratios_of(profile);

	ratios.count = MIN(ratios.count, MAX_VALUES);
	EACH (ratio, ratios)
		headings[count++] = ratio->name;
	print_headings(file, measure->name, headings);
	EACH (row, profile->rows) {
		SCOPED char *title = row_title(profile, row, with_object);

		if (!is_worth_showing(profile, row))
			continue;
		fputs("<tr><td>", file);
		html_text(file, "%s", title);
		print_figure(file, (double)row_calls(row), "", format_calls(row));
		for (int i = 0; i < STATISTICS; i++)
			print_figure(file, histogram_statistic(&row->values[v], i), "",
				     format_statistic(row, v, i, measure->unit));
		if (profile->per)
			print_figure(file, row_per_unit(row, v), "",
				     format_per_unit(row, v, measure->unit));
		EACH (ratio, ratios)
			print_figure(file, ratio_value(ratio, row), "",
				     format_metric(ratio, ratio_value(ratio, row)));
		fputc('\n', file);
	}
	fputs("</table>\n", file);
	free(ratios.at);
}

static void print_change(FILE *file, const struct change *change)
{
	print_figure(file, change_share(change),
		     !change->beyond_noise	 ? ""
		     : change->new > change->old ? "worse"
						 : "better",
		     format_change(change));
}

void table_of_changes(FILE *file, const comparisons_t *changes, const char *event)
{
	bool begun = false;

	EACH (one, *changes) {
		if (strcmp(one->measure->name, event) != 0)
			continue;
		SCOPED char *title = comparison_title(one);

		if (!begun)
			print_headings(file, "changes, in bold if beyond noise",
				       (const char *[]){ "old p50", "new p50", "p50", "p90", "p99",
							 "mean", "total", "calls", "verdict",
							 *one->ratio.name ? one->ratio.name : NULL,
							 NULL });
		begun = true;
		fputs("<tr><td>", file);
		html_text(file, "%s", title);
		print_figure(file, one->at[0].old, "",
			     format_side(one->at, OLD, one->measure->unit));
		print_figure(file, one->at[0].new, "",
			     format_side(one->at, NEW, one->measure->unit));
		for (int i = 0; i < PERCENTILES; i++)
			print_change(file, &one->at[i]);
		print_change(file, &one->at[OF_MEAN]);
		print_change(file, &one->at[OF_TOTAL]);
		print_change(file, &one->at[OF_CALLS]);
		fprintf(file, "<td data-value=%d>%s\n", one->verdict,
			direction_names[one->verdict]);
		if (*one->ratio.name)
			fprintf(file, "<td>%s to %s\n",
				format_metric(&one->ratio, one->of_ratio.old).text,
				format_metric(&one->ratio, one->of_ratio.new).text);
	}
	fputs(begun ? "</table>\n" : "", file);
}
