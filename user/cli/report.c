/* stat and hist. */
#include "cli/report.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/repeats.h"
#include "cli/run.h"
#include "support/system.h"
#include "view/explain.h"
#include "view/html.h"
#include "view/report.h"

#include <inttypes.h>

void report_print(FILE *file, const struct options *options, struct profile *profile)
{
	struct style style = style_of(file);
	bool in_series = options->interval || options->command->id == TOP;
	bool histograms = options->command->id == HIST || options->histograms;

	profile_tidy(profile);
	if (options->format == FORMAT_JSON)
		print_json(file, profile);
	else if (options->format == FORMAT_MARKDOWN)
		print_markdown(file, profile);
	else if (options->format == FORMAT_HTML)
		print_html(file, &(struct saved){ *profile, .runs = 1 }, NULL);
	else if (options->format == FORMAT_FOLDED)
		(profile->explains ? print_explanations_folded : print_folded)(file, profile);
	else if (profile->explains && !options->format && !histograms)
		print_explanations(file, profile, &style);
	else if (profile->branches && options->format == FORMAT_CSV)
		print_branches_csv(file, profile);
	else if (profile->branches && !histograms)
		print_branches(file, profile, &style);
	else if (options->format == FORMAT_CSV)
		print_csv(file, profile, profile->interval == in_series, histograms);
	else
		(histograms ? print_histograms : print_table)(file, profile, &style);
}

/* Opens the output, unless it is open. */
static int write_to(struct output *output, const struct options *options, struct profile *profile)
{
	int error = output->file ? 0 : output_open(output, options->output, false);

	if (!error) {
		report_print(output->file, options, profile);
		error = output_close(output);
	}
	/* A run cannot be made again. */
	if (error && output->name)
		report_print(stdout, options, profile);
	return error;
}

int report_write(const struct options *options, struct profile *profile)
{
	return write_to(&(struct output){}, options, profile);
}

/* Even without -I, callers are named every second, while their processes can still be read. */
static void measure(struct run *run, FILE *intervals, struct profile *total)
{
	uint64_t period = run->options->interval ?: SECOND;

	for (unsigned count = 1; !run->stopped; count++) {
		uint64_t until = run->plan.intervals ? run->start_at + count * period : UINT64_MAX;

		if (run_wait(run, until, -1) == WAKE_END || (intervals && ferror(intervals)))
			run_stop(run);
		struct profile interval = run_collect(run);

		profile_merge(total, &interval, KEEP_ALL);
		interval.interval = count;
		if (intervals) {
			report_print(intervals, run->options, &interval);
			fflush(intervals);
		}
		profile_free(&interval);
	}
	if (run->plan.hardware && session_status(run->session).lost)
		note("lost %" PRIu64 " batches of the CPU's records, each of up to %s branches",
		     session_status(run->session).lost,
		     run->plan.hardware == HARDWARE_BTS ? "2,560" : "32");
	total->distorted = run->distorted;
	total->started = run->blank.started;
	total->started_ns = run->blank.started_ns;
}

static int measure_and_print(struct run *run, FILE *file)
{
	const struct options *options = run->options;
	struct output output = { file };

	if ((options->interval && output_open(&output, options->output, true)) || run_start(run))
		return EXIT_FAILURE;
	struct profile total = profile_like(&run->blank);

	measure(run, options->interval ? output.file : NULL, &total);
	/* A large report takes a while. One of several runs gets a Ctrl-C twice. */
	if (!file)
		run_allow_interrupt();
	int error = write_to(&output, options, &total);

	profile_free(&total);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

int report_run(const struct options *options, FILE *file)
{
	struct run run;
	int status = run_prepare(&run, options);

	run.plan.intervals = options->interval || splits_have(&options->splits, SPLIT_CALLER) ||
			     options->command->id == BRANCHES;
	status = status ?: run_attach(&run) ?: measure_and_print(&run, file);
	return run_finish(&run, status);
}

int run_report(struct options *options)
{
	return options->repeats > 1 ? run_repeated(options) : report_run(options, NULL);
}

int run_branches(struct options *options)
{
	return (options->paths ? run_stream : run_report)(options);
}
