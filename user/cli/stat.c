/* stat, hist, profile, annotate, explain and branches: measure, and print one report. */
#include "cli/commands.h"
#include "cli/print.h"
#include "run/repeats.h"
#include "support/diag.h"
#include "support/output.h"
#include "view/data/data.h"

struct report {
	const struct options *options;
	struct output output;
};

static int open_for_intervals(void *context)
{
	struct report *report = context;

	return report->options->request.interval &&
	       output_open(&report->output, report->options->output, true);
}

static int print_interval(void *context, struct profile *interval)
{
	struct report *report = context;

	print_profile(report->output.file, report->options, interval, true);
	return fflush(report->output.file) || ferror(report->output.file);
}

static int print_total(void *context, struct profile *total)
{
	struct report *report = context;
	const struct options *options = report->options;
	int error = report->output.file ? 0 : output_open(&report->output, options->output, false);

	/* A large report takes a while. */
	run_allow_interrupt();
	if (!error) {
		print_profile(report->output.file, options, total, options->request.interval);
		error = output_close(&report->output);
	}
	/* If the file cannot be written, print the run rather than lose it. */
	if (error && report->output.name)
		print_profile(stdout, options, total, options->request.interval);
	return error;
}

static int repeat(struct report *report)
{
	size_t wanted = report->options->repeats;
	struct repeats repeats = repeats_open(&report->options->request, print_json, false);
	enum ending ending = RUN_DONE;
	struct saved saved = {};
	int status = 0;

	repeats_catch_signals();
	while (ending == RUN_DONE && repeats.count < wanted)
		ending = repeats_run(&repeats, &status);
	if (repeats.count && repeats.count < wanted)
		note("stopped after %zu of %zu runs%s", repeats.count, wanted,
		     ending == RUN_FAILED ? ", as the command failed" : "");
	if (repeats.count && (repeats_read(&repeats, &saved) || print_total(report, &saved.total)))
		status = EXIT_FAILURE;
	saved_free(&saved);
	repeats_close(&repeats);
	return status;
}

int command_stat(const struct options *options)
{
	struct report report = { options };

	if (output_check(options->output))
		return EXIT_FAILURE;
	if (options->repeats > 1)
		return repeat(&report);
	return run_measure(
		&options->request,
		&(struct receiver){ print_total, &report, open_for_intervals, print_interval });
}

int command_branches(const struct options *options)
{
	return (options->request.paths ? command_trace : command_stat)(options);
}
