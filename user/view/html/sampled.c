/* The page of a sampled run: flame graphs that lead to annotated sources, and the functions. */
#include <math.h>

#include "support/text.h"
#include "view/html/html.h"
#include "view/text/sampled.h"

enum {
	MOST_LISTED = 200,
	LEAST_SHARE = 1000 /* one in so many, for a function's lines to be on the page */
};

static bool has_listing(const struct sampling *sampling, const struct sampled_function *function)
{
	return hottest_line(function) &&
	       (function->annotated ||
		(!sampling_annotates(sampling) &&
		 (function->total > sampling->total / LEAST_SHARE ||
		  function->blocked > sampling->blocked / LEAST_SHARE) &&
		 (function->self > sampling->total / LEAST_SHARE || sampled_is_own(function))));
}

static void print_listing(FILE *file, const struct sampling *sampling,
			  const struct sampled_function *function, bool shown)
{
	uint64_t whole = sampled_whole(sampling, function);
	SCOPED char *finding = annotation_finding(sampling, function),
		    *next = annotation_next_step(sampling, function);

	fprintf(file, "<article id=f%zu%s><h2>", function->index, shown ? "" : " hidden");
	html_text(file, "%s", finding);
	fputs("</h2><p class=about>", file);
	html_text(file, "%s", function->file ?: function->object);
	fputs("</p><table class=source><thead><tr><td>share<td>self<td>line<td></thead>\n", file);
	EACH (line, function->lines) {
		SCOPED char *label = line_label(function, line),
			    *source = xstrdup(line->source ?: "");

		fprintf(file, "<tr style='--heat:%.2f'><td>%s<td>%s<td>",
			sqrt((double)line->amount / (double)whole),
			format_share(line->amount, whole).text,
			format_share(line->self, whole).text);
		html_text(file, "%s", label);
		fputs("<td>", file);
		for (char *rest = source, *piece; (piece = strsep(&rest, "\t"));)
			html_text(file, "%s%s", piece, rest ? "    " : "");
		fputc('\n', file);
	}
	fputs("</table>", file);
	if (next) {
		fputs("<p class=about>To measure each pass through the top line: <code>", file);
		html_text(file, "%s", next);
		fputs("</code>", file);
	}
	fputs("</article>\n", file);
}

static void print_cell_of(FILE *file, double value, struct figure figure)
{
	fprintf(file, isnan(value) ? "<td>" : "<td data-value=%.15g>", value);
	fputs(figure.text, file);
}

static void print_function(FILE *file, const struct sampling *sampling,
			   const struct sampled_function *function, const struct shifts *shifts)
{
	const struct shift *shift = shifts ? shift_of(shifts, function) : NULL;
	SCOPED char *title = function_title(function);
	struct figure change = {};

	fprintf(file, "<tr><td><a%s data-function=f%zu>",
		has_listing(sampling, function) ? " href=#sources" : "", function->index);
	html_text(file, "%s", title);
	fputs("</a>", file);
	print_cell_of(file, (double)function->self, format_share(function->self, sampling->total));
	print_cell_of(file, (double)function->total,
		      format_share(function->total, sampling->total));
	print_cell_of(file, (double)function->blocked,
		      function->blocked ? format_value((double)function->blocked, "ns") : change);
	if (!shifts) {
		print_cell_of(file, function->calls < 0 ? NAN : (double)function->calls,
			      function->calls < 0 ? change : format_count(function->calls));
		return;
	}
	if (shift && shift_has_verdict(shift))
		snprintf(change.text, sizeof(change.text), shift->self[OLD] > 0 ? "%+.0f%%" : "new",
			 100 * shift_share(shift, 0));
	print_cell_of(file, *change.text ? shift->self[NEW] - shift->self[OLD] : 0, change);
}

static void print_functions(FILE *file, const struct sampling *sampling,
			    const struct shifts *shifts)
{
	const char *const headings[] = { "function", "self", "total", "blocked",
					 shifts ? "change" : "calls" };

	fputs("<table><thead><tr>", file);
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		fprintf(file, "<th><button>%s</button>", headings[i]);
	fputs("</thead><tbody>\n", file);
	for (size_t i = 0; i < sampling->functions.count && i < MOST_LISTED; i++)
		print_function(file, sampling, sampling->functions.at[i], shifts);
	fputs("</tbody></table>\n", file);
}

static void print_listings(FILE *file, const struct profile *profile, const struct shifts *shifts)
{
	const struct sampling *sampling = profile->sampling;
	const struct sampled_function *first =
		shifts && shifts->all.count && shift_has_verdict(shifts->all.at)
			? shifts->all.at->functions[NEW]
			: sampling_suspect(profile);

	fputs("<div id=sources>\n", file);
	EACH (function, sampling->functions)
		if (has_listing(sampling, *function))
			print_listing(file, sampling, *function,
				      (*function)->annotated || *function == first);
	fputs("</div>\n", file);
}

void html_of_sampling(FILE *file, const struct profile *profile, const struct shifts *shifts)
{
	const struct sampling *sampling = profile->sampling;
	SCOPED_STRINGS findings = shifts ? shifts_findings(shifts) : (struct strings){};
	bool annotates = sampling_annotates(sampling),
	     blocked_leads = !shifts && sampling_leading_state(profile) == BLOCKED;

	if (!shifts && !annotates)
		APPEND(findings, sampling_finding(profile));
	if (!shifts)
		APPEND(findings, sampling_summary(profile));
	EACH (finding, findings)
		html_element(file,
			     finding + 1 < findings.at + findings.count ? "p class=finding"
									: "p class=about",
			     *finding);
	if (annotates)
		print_listings(file, profile, shifts);
	fputs("<p><input type=search placeholder='Search for a function'> <output></output></p>\n",
	      file);
	if (blocked_leads)
		flames_of_sampling(file, sampling, BLOCKED, NULL);
	flames_of_sampling(file, sampling, RUNNING, shifts);
	if (!annotates)
		print_listings(file, profile, shifts);
	if (!blocked_leads && sampling->blocked > sampling->total / 100)
		flames_of_sampling(file, sampling, BLOCKED, NULL);
	print_functions(file, sampling, shifts);
}
