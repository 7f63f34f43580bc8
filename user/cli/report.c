/* The report and diff commands, which read saved runs. */
#include "cli/changes.h"
#include "cli/commands.h"
#include "cli/gate.h"
#include "cli/print.h"
#include "profile/compare/estimate.h"
#include "support/notes.h"
#include "support/output.h"
#include "view/html/html.h"

static int finish(struct pair *pair, int error)
{
	pair_free(pair);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int read_one(struct saved *saved, const char *path)
{
	return saved_read(saved, &(struct strings){ (char **)&path, 1, 1 });
}

static int print_saved(struct pair *pair, const struct options *options)
{
	struct saved *run = &pair->runs[1];
	struct output output;

	if (run->total.sampling && (options->histograms || options->format == FORMAT_MARKDOWN))
		return fail("the run is of samples, so it has no calls for --hist or --markdown");
	if (run->total.sampling && options->base)
		return pair_print(pair, options);
	if ((options->request.tree || (options->format == FORMAT_FOLDED && !run->total.explains)) &&
	    !run->total.tree && !run->total.sampling)
		return fail("the run has no tree. Measure with --tree or --callees");
	if (options->each_interval && (!run->intervals.count || run->runs > 1))
		return fail("--intervals takes one run that was made with -I");
	if (output_open(&output, options->output, false))
		return -1;
	for (size_t i = 0; !options->format && i < run->notes.count; i++)
		note_show(run->notes.at[i]);
	for (size_t i = 0;
	     options->each_interval && options->format != FORMAT_HTML && i < run->intervals.count;
	     i++)
		print_profile(output.file, options, &run->intervals.at[i], true);
	if (options->format == FORMAT_HTML && !run->total.sampling)
		print_html(output.file, run, options->base ? &pair->changes : NULL);
	else
		print_profile(output.file, options, &run->total, options->each_interval);
	return output_close(&output);
}

int command_report(const struct options *options)
{
	struct pair pair = {};

	return finish(&pair,
		      saved_read(&pair.runs[1], &options->request.targets) ||
			      (options->base && (read_one(&pair.runs[0], options->base) ||
						 pair_compare(&pair, options, ALPHA, false))) ||
			      print_saved(&pair, options));
}

int command_diff(const struct options *options)
{
	struct pair pair = {};

	return finish(&pair, read_one(&pair.runs[0], options->request.targets.at[0]) ||
				     read_one(&pair.runs[1], options->request.targets.at[1]) ||
				     pair_compare(&pair, options, ALPHA, false) ||
				     pair_print(&pair, options) || gate_check(&pair, options));
}
