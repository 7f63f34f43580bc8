/* explain. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/run.h"
#include "profile/explainer.h"
#include "support/notes.h"
#include "support/system.h"

enum {
	READ_PERIOD = 10 * MILLISECOND,
	FEW_ROWS = 10000
};

static void note_gaps(struct run *run, const struct explainer *explainer)
{
	uint64_t dropped = session_status(run->session).lost_places + explainer_dropped(explainer);

	if (dropped)
		note_show(*APPEND(run->resolver.notes,
				  formatted("dropped the stacks of %" PRIu64
					    " samples and switches, for want of room. Their time "
					    "stands under the function itself",
					    dropped)));
}

static int measure_and_print(struct run *run, const uint64_t *minimums)
{
	if (run_start(run))
		return EXIT_FAILURE;
	struct explainer *explainer = explainer_new(minimums, run->events.count);
	struct stream_reader reader = { explainer_take_call, NULL, explainer,
					explainer_take_stint };

	for (int rows = 0;
	     run_wait(run, now_ns() + (rows < FEW_ROWS ? READ_PERIOD : 0), -1) != WAKE_END;) {
		rows = session_read_stream(run->session, &reader);
		reader.shows_from = explainer_bar(explainer, run->targets.count);
	}
	run_stop(run);
	while (session_read_stream(run->session, &reader))
		;
	struct profile profile = run_collect(run);

	profile.distorted = run->distorted;
	explainer_finish(explainer, &profile);
	note_gaps(run, explainer);
	explainer_free(explainer);
	int error = report_write(run->options, &profile);

	profile_free(&profile);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int refuse_go(const struct run *run)
{
	EACH (target, run->targets)
		if (target->object && target->object->go)
			return fail("cannot explain %s: a goroutine waits in Go's own scheduler, "
				    "which the kernel "
				    "does not see. Use Go's block profile",
				    target->name);
	return 0;
}

int run_explain(struct options *options)
{
	uint64_t minimums[MAX_VALUES];
	struct run run;
	int status = run_prepare(&run, options);

	/* Here they part the calls, and leave none out. */
	memcpy(minimums, run.plan.minimum, sizeof(minimums));
	memset(run.plan.minimum, 0, sizeof(minimums));
	events_add(&run.sampled, "cpu-clock");
	run.plan.sampled = run.sampled.at;
	run.plan.stream = STREAM_CALLS;
	run.plan.explains = true;
	status = status ?: refuse_go(&run) ? EXIT_FAILURE : run_attach(&run) ?: measure_and_print(&run, minimums);
	return run_finish(&run, status);
}
