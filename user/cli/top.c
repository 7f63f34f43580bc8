/* top. */
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/top_keys.h"
#include "counter/counter.h"
#include "support/system.h"

/* The first figures come sooner than a whole interval. */
enum {
	FIRST_LOOK = 250 * MILLISECOND
};

void top_refresh(struct top *top)
{
	struct profile interval = run_collect(&top->run);

	picks_collect(&top->picks, &interval);
	if (!top->pending.duration_ns)
		top->pending.start_ns = interval.start_ns;
	profile_merge(&top->pending, &interval, KEEP_ALL);
	profile_free(&interval);
	top_table_add_samples(&top->table, session_hot_spots(top->run.session));
	if (top->table.paused)
		return;
	top_table_update(&top->table, &top->pending);
	profile_free(&top->pending);
}

static uint64_t period_of(const struct top *top)
{
	return top->run.options->interval ?: SECOND;
}

static void show_slowdown(struct top *top)
{
	if (top->run.slowdown && !top->warned)
		snprintf(top->screen.message, sizeof(top->screen.message), "%s", top->run.slowdown);
	top->warned = top->run.slowdown;
}

static void interact(struct top *top)
{
	uint64_t next = now_ns() + MIN(period_of(top), FIRST_LOOK);

	top->screen = (struct screen){ .overwritten = top->run.child.pid, .key_help = keys_help() };
	diag_hold(true);
	while (!top->quit) {
		screen_draw(&top->screen, &top->table);
		enum wake wake = run_wait(&top->run, next, STDIN_FILENO);

		if (wake == WAKE_END)
			break;
		if (wake == WAKE_TIME)
			top_refresh(top);
		show_slowdown(top);
		top_explain_poll(top);
		keys_read(top);
		next = top->run.collected_at > top->run.blank.started_ns
			       ? top->run.collected_at + period_of(top)
			       : next;
	}
	screen_close();
	diag_hold(false);
	top_explain_stop(top);
	free(top->screen.explanation);
	strings_free(&top->screen.key_help);
}

static void print_span(struct top *top, FILE *file, unsigned interval)
{
	struct style style = style_of(file);
	struct profile span = {};

	top->table.totals = !interval;
	top_table_arrange(&top->table);
	if (top->run.options->format) {
		span = top_table_view(&top->table, !interval);
		span.interval = interval;
		report_print(file, top->run.options, &span);
	} else {
		style.colour = false;
		top_table_print(file, &top->table, &style);
	}
	profile_free(&span);
	fflush(file);
}

static int show(struct top *top)
{
	struct run *run = &top->run;
	const struct options *options = run->options;
	bool live = !options->batch && !options->format && !options->output &&
		    isatty(STDOUT_FILENO) && isatty(STDIN_FILENO);
	struct output output;
	unsigned count = 1;

	if (output_open(&output, options->output, true) || run_start(run))
		return EXIT_FAILURE;
	run_wait(run, 0, -1);
	top_table_init(&top->table, &run->blank,
		       run->plan.sampled ? run->plan.sampled->name : NULL);
	if (live && !(live = screen_open()))
		note("the terminal '%s' is unknown, so here are plain tables",
		     getenv("TERM") ?: "");
	if (live)
		interact(top);
	while (!live && !ferror(output.file) &&
	       run_wait(run, run->start_at + count * period_of(top), -1) != WAKE_END) {
		top_refresh(top);
		print_span(top, output.file, count++);
	}
	picks_stop(&top->picks, run);
	run_stop(run);
	top->table.paused = false;
	top->table.filter[0] = '\0';
	top_refresh(top);
	if (!live)
		print_span(top, output.file, count);
	print_span(top, output.file, 0);
	if (session_status(run->session).lost)
		note("lost %" PRIu64 " samples, in too many places at once",
		     session_status(run->session).lost);
	top_table_free(&top->table);
	return output_close(&output) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int run_top(struct options *options)
{
	struct top top = {};
	struct run *run = &top.run;

	if (options->format && !options->targets.count && !options->regions.count) {
		note("top gives JSON and CSV only of targets. For samples, use funcstat events -e "
		     "cpu-clock");
		return EXIT_USAGE;
	}
	int status = run_prepare(run, options);

	run->plan.intervals = run->plan.split_on_demand = true;
	splits_parse(&run->plan.splits, "thread");
	if (!status && !run->targets.count && !options->regions.count) {
		events_add(&run->sampled, counter_for_samples(&run->events));
		run->plan.stream = STREAM_SAMPLES;
		run->plan.sampled = run->sampled.at;
	}
	status = status ?: run_attach(run) ?: show(&top);
	picks_free(&top.picks);
	return run_finish(run, status);
}
