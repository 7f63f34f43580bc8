/* report and diff. */
#include <math.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report.h"
#include "support/notes.h"
#include "view/diff.h"
#include "view/html.h"

struct pair {
	struct saved runs[2]; /* old and new */
	struct profile flat[2];
	comparisons_t changes;
};

static struct strings events_of(const struct options *options)
{
	struct strings events = {};

	EACH (list, options->event_lists) {
		SCOPED char *copy = xstrdup(*list);

		for (char *rest = copy, *name; (name = strsep(&rest, ","));)
			APPEND(events, xstrdup(name));
	}
	return events;
}

static int compare(struct pair *pair, const struct options *options)
{
	SCOPED_STRINGS events = events_of(options);
	bool any = false;

	const char *option = profiles_differ(&pair->runs[0].total, &pair->runs[1].total);

	if (option)
		return fail("the runs were not made with the same %s", option);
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
	pair->changes = compare_runs(&pair->flat[0], &pair->flat[1], &events);
	EACH (one, pair->changes)
		any |= !isnan(change_share(&one->at[0]));
	return any ? 0 : fail("no function was measured in both runs");
}

static int finish(struct pair *pair, int error)
{
	for (int i = 0; i < 2; i++) {
		profile_free(&pair->flat[i]);
		saved_free(&pair->runs[i]);
	}
	free(pair->changes.at);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int read_one(struct saved *saved, const char *path)
{
	return saved_read(saved, &(struct strings){ (char **)&path, 1, 1 });
}

static int print_saved(struct pair *pair, struct options *options)
{
	struct saved *run = &pair->runs[1];
	struct output output;

	if (options->tree && !run->total.tree)
		return fail("the run has no tree. Measure with --tree or --callees");
	if (options->each_interval && (!run->intervals.count || run->runs > 1))
		return fail("--intervals takes one run that was made with -I");
	if (output_open(&output, options->output, false))
		return -1;
	for (size_t i = 0; !options->format && i < run->notes.count; i++)
		note_show(run->notes.at[i]);
	options->interval = options->each_interval;
	for (size_t i = 0;
	     options->each_interval && options->format != FORMAT_HTML && i < run->intervals.count;
	     i++)
		report_print(output.file, options, &run->intervals.at[i]);
	if (options->format == FORMAT_HTML)
		print_html(output.file, run, options->base ? &pair->changes : NULL);
	else
		report_print(output.file, options, &run->total);
	return output_close(&output);
}

int run_saved(struct options *options)
{
	struct pair pair = {};

	return finish(&pair, saved_read(&pair.runs[1], &options->targets) ||
				     (options->base && (read_one(&pair.runs[0], options->base) ||
							compare(&pair, options))) ||
				     print_saved(&pair, options));
}

static int print_changes(const struct pair *pair, const struct options *options)
{
	struct output output;

	if (output_open(&output, options->output, false))
		return -1;
	struct style style = style_of(output.file);

	if (options->format == FORMAT_JSON)
		print_diff_json(output.file, &pair->changes);
	else if (options->format == FORMAT_CSV)
		print_diff_csv(output.file, &pair->changes);
	else if (options->format == FORMAT_HTML)
		print_html(output.file, &pair->runs[1], &pair->changes);
	else
		print_diff(output.file, &pair->changes, &style);
	return output_close(&output);
}

static int check_gate(const struct pair *pair, const struct options *options)
{
	int error = 0;

	EACH (one, pair->changes) {
		SCOPED char *title = comparison_title(one);

		if (!isnan(options->allowed) && is_regression(one, options->allowed))
			error = fail(
				"the median %s of %s went from %s to %s (%s), and %g%% is allowed",
				one->measure->name, title,
				format_value(one->at[0].old, one->measure->unit).text,
				format_value(one->at[0].new, one->measure->unit).text,
				format_change(&one->at[0]).text, 100 * options->allowed);
	}
	return error;
}

int run_diff(struct options *options)
{
	struct pair pair = {};

	return finish(&pair, read_one(&pair.runs[0], options->targets.at[0]) ||
				     read_one(&pair.runs[1], options->targets.at[1]) ||
				     compare(&pair, options) || print_changes(&pair, options) ||
				     check_gate(&pair, options));
}
