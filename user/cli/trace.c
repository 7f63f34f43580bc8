/* The trace and events commands, which print a row for each occurrence. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "profile/call_trees.h"
#include "support/output.h"
#include "support/system.h"
#include "support/text.h"
#include "view/format.h"

enum {
	IDLE_MS = 10,
	FEW_ROWS = 1000,
	NOTABLE_WAIT = 10 * MILLISECOND
};

/* Rows are written by a thread of their own, so a reader that stalls holds up nothing else. */
struct pump {
	struct session *session;
	struct row_printer printer;
	struct call_trees *trees; /* or NULL */
	uint64_t limit;
	int ended; /* an eventfd */
	int error;
	atomic_bool stopping;
};

static bool is_full(const struct pump *pump)
{
	return pump->limit && pump->printer.rows >= pump->limit;
}

static void take_call(void *context, const struct traced_call *call)
{
	struct pump *pump = context;
	const struct call_record *record = call->record;
	/* Callees behind pointers are looked for before the run begins. */
	bool early = pump->trees && record->start < pump->printer.run->started_ns;

	if (record->role != ROLE_ROW) {
		call_trees_add(pump->trees, call);
		if (!early && record->role != ROLE_COUNT && pump->printer.format == FORMAT_CHROME)
			rows_print_call(&pump->printer, call);
		return;
	}
	struct call_tree tree =
		pump->trees ? call_trees_take(pump->trees, call) : (struct call_tree){};
	struct traced_call whole = *call;

	whole.inside = pump->trees ? &tree : NULL;
	if (!early)
		rows_print_call(&pump->printer, &whole);
	call_tree_free(&tree);
}

static void take_occurrence(void *context, const struct occurrence *occurrence)
{
	struct pump *pump = context;

	if (!is_full(pump))
		rows_print_occurrence(&pump->printer, occurrence);
}

static void *pump_rows(void *context)
{
	struct pump *pump = context;
	struct stream_reader reader = { take_call, take_occurrence, pump };
	struct pollfd reader_gone = { .fd = fileno(pump->printer.file) };

	rows_begin(&pump->printer);
	for (bool last = false; !last && !pump->error && !is_full(pump);) {
		bool stopping = pump->stopping;
		int rows = session_read_stream(pump->session, &reader);

		last = stopping && !rows;
		if (fflush(pump->printer.file) || ferror(pump->printer.file))
			pump->error = errno;
		else if (!stopping && rows < FEW_ROWS && poll(&reader_gone, 1, IDLE_MS) > 0)
			pump->error = EPIPE;
	}
	eventfd_write(pump->ended, 1);
	return NULL;
}

static void report_losses(struct run *run, uint64_t lost, uint64_t throttled)
{
	struct profile profile = run_collect(run);
	uint64_t waited = session_status(run->session).waited;
	int64_t in_flight = 0;

	EACH (row, profile.rows)
		in_flight += row->unmeasured[REASON_IN_FLIGHT];
	if (profile.left_out[VERDICT_UNDECIDED])
		note("no row for %" PRIu64
		     " call%s, as a value of --where or --key could not be read",
		     profile.left_out[VERDICT_UNDECIDED],
		     plural((int64_t)profile.left_out[VERDICT_UNDECIDED]));
	profile_free(&profile);
	if (in_flight && run->plan.stream == STREAM_CALLS)
		note("no row for %" PRId64 " call%s still running at the end", in_flight,
		     plural(in_flight));
	if (lost)
		note("lost %" PRIu64 " rows, which came faster than they were read. %s, "
		     "or ask for fewer with %s",
		     lost,
		     session_has(run->session, &probe_backend) || run->plan.waits
			     ? "Write to a file"
			     : "Have the program wait with --wait",
		     run->plan.stream == STREAM_CALLS ? "--min" : "-c");
	if (waited >= NOTABLE_WAIT)
		note("the program waited %s for rows to be written. That is in no call's time, "
		     "unless it held up another thread",
		     format_value((double)waited, "ns").text);
	if (throttled)
		note("the kernel throttled the event %" PRIu64
		     " times, so occurrences are missing. "
		     "Raise -c, or sysctl kernel.perf_event_max_sample_rate",
		     throttled);
}

static int stream(struct run *run, const struct options *options)
{
	bool calls = run->plan.stream == STREAM_CALLS;
	struct output output;
	pthread_t thread;

	if (output_open(&output, options->output, true) || run_start(run))
		return EXIT_FAILURE;
	SCOPED_STRINGS columns = {};

	EACH (expression, run->query.by)
		APPEND(columns, xstrdup(expression->text));
	EACH (expression, run->query.show)
		APPEND(columns, xstrdup(expression->text));
	run->blank.arrangement = options->arrangement;
	struct pump pump = { run->session,
			     { output.file, options->format, &run->blank, calls,
			       options->request.stacks, options->request.query.arguments, columns },
			     run->plan.tree ? call_trees_new(options->format == FORMAT_CHROME)
					    : NULL,
			     .limit = calls ? 0 : options->request.limit,
			     .ended = eventfd(0, EFD_CLOEXEC) };

	/* Rows count their seconds from the end of -D. */
	bool over = run_wait(run, 0, -1) == WAKE_END;

	pthread_create(&thread, NULL, pump_rows, &pump);
	if (!over)
		run_wait(run, UINT64_MAX, pump.ended);
	run_stop(run);
	run_allow_interrupt();
	pump.stopping = true;
	pthread_join(thread, NULL);
	if (!pump.error) {
		uint64_t lost = session_status(run->session).lost,
			 throttled = session_status(run->session).throttled;

		rows_end(&pump.printer, lost, throttled);
		fflush(output.file);
		report_losses(run, lost, throttled);
	}
	call_trees_free(pump.trees);
	rows_free(&pump.printer);
	errno = pump.error ?: errno;
	return output_close(&output) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A pipe or a terminal can hold the rows up for any time. */
static bool goes_to_file(const char *name)
{
	struct stat status = { .st_mode = S_IFREG };

	if (name && strcmp(name, "-") != 0)
		stat(name, &status);
	else
		fstat(STDOUT_FILENO, &status);
	return S_ISREG(status.st_mode);
}

int command_trace(const struct options *options)
{
	struct request request = options->request;
	struct run run;

	if (output_check(options->output))
		return EXIT_FAILURE;
	request.waits |=
		request.argv && !request_names_processes(&request) && goes_to_file(options->output);
	return run_finish(&run, run_attach(&run, &request) ?: stream(&run, options));
}
