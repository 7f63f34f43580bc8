/* A whole run, for those that only want its results. */
#include <inttypes.h>

#include "profile/explain/explainer.h"
#include "run/internal.h"
#include "support/notes.h"
#include "support/system.h"

enum {
	READ_PERIOD = 10 * MILLISECOND,
	FEW_ROWS = 10000
};

static struct profile add_up_intervals(struct run *run, const struct receiver *receiver)
{
	uint64_t period = run->request->interval ?: SECOND;
	struct profile total = profile_like(&run->blank);
	int error = 0;

	for (unsigned count = 1; !run->stopped; count++) {
		uint64_t until = run->plan.intervals ? run->start_at + count * period : UINT64_MAX;

		if (run_wait(run, until, -1) == WAKE_END || error)
			run_stop(run);
		struct profile interval = run_collect(run);

		profile_merge(&total, &interval, KEEP_ALL);
		interval.interval = count;
		if (run->request->interval && receiver->interval)
			error = receiver->interval(receiver->context, &interval);
		profile_free(&interval);
	}
	if (run->plan.hardware && session_status(run->session).lost)
		note("lost %" PRIu64 " batches of the CPU's records, each of up to %s branches",
		     session_status(run->session).lost,
		     run->plan.hardware == HARDWARE_BTS ? "2,560" : "32");
	total.started = run->blank.started;
	total.started_ns = run->blank.started_ns;
	return total;
}

static struct profile explain(struct run *run)
{
	struct explainer *explainer = explainer_new(run->minimums, run->events.count);
	struct stream_reader reader = { explainer_take_call, NULL, explainer,
					explainer_take_slice };

	for (int rows = 0;
	     run_wait(run, now_ns() + (rows < FEW_ROWS ? READ_PERIOD : 0), -1) != WAKE_END;) {
		rows = session_read_stream(run->session, &reader);
		reader.shows_from = explainer_bar(explainer, run->targets.count);
	}
	run_stop(run);
	while (session_read_stream(run->session, &reader))
		;
	struct profile profile = run_collect(run);

	explainer_finish(explainer, &profile);
	uint64_t dropped = session_status(run->session).lost_places + explainer_dropped(explainer);

	if (dropped)
		note_show(
			*APPEND(run->resolver.notes,
				formatted("dropped the stacks of %" PRIu64 " samples and switches, "
					  "as a buffer was full. Their time stands under the "
					  "function itself",
					  dropped)));
	explainer_free(explainer);
	return profile;
}

int run_measure(const struct request *request, const struct receiver *receiver)
{
	struct run run;
	int status = run_attach(&run, request);

	if (status || (receiver->begin && receiver->begin(receiver->context)) || run_start(&run))
		return run_finish(&run, status ?: EXIT_FAILURE);
	struct profile total = run.plan.explains ? explain(&run) : add_up_intervals(&run, receiver);

	if (request->product == PRODUCT_SAMPLES)
		sampled_finish(&run, &total);
	total.distorted = request->budget <= 0 && slowdown_is_notable(&run.disturbance.total);
	bool has_nothing = session_status(run.session).failed && !total.rows.count;

	status = has_nothing || receiver->total(receiver->context, &total) ? EXIT_FAILURE
									   : EXIT_SUCCESS;
	profile_free(&total);
	return run_finish(&run, status);
}
