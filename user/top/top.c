/* Refreshes the screen, or prints a table for each interval. */
#include "top/top.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "support/output.h"
#include "support/system.h"
#include "top/keys.h"

/* The first figures come sooner than a whole interval. */
enum {
	FIRST_LOOK = 250 * MILLISECOND
};

void top_refresh(struct top *top)
{
	struct profile interval = run_collect(&top->run);

	if (interval.sampling) {
		top_table_add_blocked(&top->table, interval.sampling);
		if (!top->table.paused)
			inside_add_samples(&top->inside, interval.sampling);
		sampling_free(interval.sampling);
		interval.sampling = NULL;
	}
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
	return top->run.request->interval ?: SECOND;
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
		screen_draw(&top->screen, &top->table, &top->inside);
		enum wake wake = run_wait(&top->run, next, STDIN_FILENO);

		if (wake == WAKE_END)
			break;
		if (wake == WAKE_TIME)
			top_refresh(top);
		show_slowdown(top);
		side_run_poll(top);
		keys_read(top);
		next = top->run.collected_at > top->run.blank.started_ns
			       ? top->run.collected_at + period_of(top)
			       : next;
	}
	screen_close();
	diag_hold(false);
	side_run_stop(top);
	while (top->inside.views.count)
		inside_close(&top->inside);
	free(top->screen.report);
	strings_free(&top->screen.key_help);
}

static void print_span(struct top *top, const struct top_output *form, FILE *file,
		       unsigned interval)
{
	struct style style = style_of(file);
	struct profile span = {};

	top->table.totals = !interval;
	top_table_arrange(&top->table);
	if (form->print) {
		span = top_table_view(&top->table, !interval);
		span.interval = interval;
		form->print(form->context, file, &span);
	} else {
		style.colour = false;
		style.whole_names = true;
		top_table_print(file, &top->table, &style);
	}
	profile_free(&span);
	fflush(file);
}

static int show(struct top *top, const struct top_output *form)
{
	struct run *run = &top->run;
	bool live = form->live;
	struct output output;
	unsigned count = 1;

	if (output_open(&output, form->name, true) || run_start(run))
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
		print_span(top, form, output.file, count++);
	}
	run_stop(run);
	top->table.paused = false;
	top->table.filter[0] = '\0';
	top_refresh(top);
	if (!live)
		print_span(top, form, output.file, count);
	print_span(top, form, output.file, 0);
	if (session_status(run->session).lost)
		note("lost %" PRIu64 " samples, in too many places at once",
		     session_status(run->session).lost);
	top_table_free(&top->table);
	return output_close(&output) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int top_run(const struct request *request, const struct top_output *output)
{
	struct top top = {};

	return run_finish(&top.run, run_attach(&top.run, request) ?: show(&top, output));
}
