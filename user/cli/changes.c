/* Builds and prints the comparison of two runs. */
#include "cli/changes.h"

#include <math.h>

#include "profile/compare/namesakes.h"
#include "support/diag.h"
#include "support/output.h"
#include "view/data/data.h"
#include "view/html/html.h"
#include "view/text/diff.h"
#include "view/text/sampled.h"

struct strings events_asked_for(const struct options *options)
{
	struct strings events = {};

	EACH (list, options->request.event_lists) {
		SCOPED char *copy = xstrdup(*list);

		for (char *rest = copy, *name; (name = strsep(&rest, ","));)
			APPEND(events, xstrdup(name));
	}
	return events;
}

int pair_compare(struct pair *pair, const struct options *options, double alpha, bool paired)
{
	/* The -e of compare says what is measured, and time comes first as ever. */
	SCOPED_STRINGS events = paired ? (struct strings){} : events_asked_for(options);
	bool any = false;

	const char *option = profiles_differ(&pair->runs[0].total, &pair->runs[1].total);

	if (option)
		return fail("the runs were not made with the same %s", option);
	pair->paired = paired;
	if (pair->runs[OLD].total.sampling) {
		pair->shifts = shifts_find(pair->runs, paired);
		return options->gate.given
			       ? fail("--fail-above judges measured functions, and these "
				      "runs are of samples")
			       : 0;
	}
	namesakes_fold(&pair->runs[0], &pair->runs[1]);
	for (int i = 0; i < 2; i++) {
		pair->flat[i] = compare_view(&pair->runs[i].total, &pair->runs[!i].total);
		EACH (event, events)
			if (profile_find(&pair->flat[i], *event) < 0)
				return fail("the %s run has no %s", i ? "new" : "old", *event);
		EACH (measure, pair->flat[i].measures)
			if (!events.count && profile_find(&pair->runs[!i].total, measure->name) < 0)
				note("only the %s run has %s, so it is not compared",
				     i ? "new" : "old", measure->name);
	}
	pair->changes = compare_runs(&pair->flat[0], &pair->flat[1],
				     (struct method){ &events, alpha, paired });
	EACH (one, pair->changes)
		any |= !isnan(one->at[0].old + one->at[0].new);
	return any ? 0 : fail("no function was measured in both runs");
}

void pair_free(struct pair *pair)
{
	shifts_free(&pair->shifts);
	for (int side = 0; side < SIDES; side++) {
		profile_free(&pair->flat[side]);
		saved_free(&pair->runs[side]);
	}
	free(pair->changes.at);
	*pair = (struct pair){};
}

static void print_sampled(FILE *file, enum format format, const struct pair *pair)
{
	struct style style = style_of(file);

	if (format == FORMAT_JSON)
		print_shifts_json(file, &pair->shifts);
	else if (format == FORMAT_CSV)
		print_shifts_csv(file, &pair->shifts);
	else if (format == FORMAT_MARKDOWN)
		print_shifts_markdown(file, &pair->shifts);
	else if (format == FORMAT_HTML)
		print_sampled_html(file, &pair->runs[NEW].total, &pair->shifts);
	else
		print_shifts(file, &pair->shifts, &style);
}

int pair_print(const struct pair *pair, const struct options *options)
{
	struct output output;

	if (output_open(&output, options->output, false))
		return -1;
	struct style style = style_of(output.file);

	if (pair->runs[NEW].total.sampling)
		print_sampled(output.file, options->format, pair);
	else if (options->format == FORMAT_JSON)
		print_diff_json(output.file, &pair->changes);
	else if (options->format == FORMAT_CSV)
		print_diff_csv(output.file, &pair->changes);
	else if (options->format == FORMAT_MARKDOWN)
		print_diff_markdown(output.file, &pair->changes);
	else if (options->format == FORMAT_HTML)
		print_html(output.file, &pair->runs[1], &pair->changes);
	else
		print_diff(output.file, &pair->changes, &style);
	return output_close(&output);
}
