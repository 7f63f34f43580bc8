/* Keeps the results of all the processes of a run, from their arrival to their end. */
#include <sys/param.h>

#include "backend/hooks/results.h"
#include "backend/subjects.h"
#include "profile/drain.h"
#include "support/system.h"
#include "support/text.h"

enum {
	BETWEEN_SWEEPS = 50 * MILLISECOND,
	BETWEEN_ALERTS = 100 * MILLISECOND
};

struct hook_reader *reader_new(const struct hooked *hooked)
{
	struct hook_reader *reader = xcalloc(1, sizeof(*reader));
	const struct targets *targets = hooked->plan->targets;

	/* One more, with no name, ends them. */
	reader->targets = xcalloc(targets->count + 1, sizeof(*reader->targets));
	reader->refused = xcalloc(targets->count, sizeof(*reader->refused));
	for (uint32_t i = 0; i < targets->count; i++) {
		reader->targets[i] =
			subject_of_target(&targets->at[i], hooked->plan->first_order + i);
		reader->targets[i].probe = "hook";
	}
	return reader;
}

void reader_free(struct hook_reader *reader)
{
	if (!reader)
		return;
	EACH (results, reader->processes)
		results_close(*results);
	for (struct subject *subject = reader->targets; subject->name; subject++)
		subject_free(subject);
	EACH (subject, reader->regions) {
		subject_free(*subject);
		free(*subject);
	}
	catalog_free(&reader->callers);
	profile_free(&reader->ended);
	free(reader->processes.at);
	free(reader->targets);
	free(reader->regions.at);
	free(reader->refused);
	free(reader->spoiled.at);
	free(reader);
}

static void take_arrivals(const struct hooked *hooked)
{
	arrivals_t arrivals = control_take_arrivals(hooked->control);

	EACH (arrival, arrivals) {
		struct results *results = results_open(*arrival);

		if (results)
			APPEND(hooked->reader->processes, results);
		else
			APPEND(hooked->reader->spoiled, arrival->pid);
	}
	free(arrivals.at);
}

/* Frees a process's results after their last reading. */
static void retire(const struct hooked *hooked, struct results *results)
{
	struct hook_reader *reader = hooked->reader;

	if (!results_are_whole(results))
		APPEND(reader->spoiled, results->pid);
	else
		reader->unread += MIN(LOAD(results->head->sent) - results->read,
				      hooked->settings.record_count);
	results_close(results);
}

/*
 * Reads the rows of the processes that are gone, or with `all` of each one. Returns whether any was
 * gone.
 */
static bool sweep(const struct hooked *hooked, bool all, struct profile *profile)
{
	struct hook_reader *reader = hooked->reader;
	size_t kept = 0;

	take_arrivals(hooked);
	EACH (each, reader->processes) {
		struct results *results = *each;

		results_see_if_gone(results);
		bool last = (all && hooked->stopped) ||
			    (results->gone && !records_are_waiting(hooked, results));

		if (all || last)
			rows_take(hooked, results, profile);
		if (last)
			retire(hooked, results);
		else
			reader->processes.at[kept++] = results;
	}
	bool any = kept < reader->processes.count;

	reader->processes.count = kept;
	return any;
}

void reader_sweep(struct hooked *hooked)
{
	struct hook_reader *reader = hooked->reader;
	struct profile found = {};

	if (now_ns() - reader->swept_at < BETWEEN_SWEEPS)
		return;
	if (sweep(hooked, false, &found))
		profile_merge(&reader->ended, &found, KEEP_ALL);
	profile_free(&found);
	reader->swept_at = now_ns();
}

static void alert_threads(struct results *results)
{
	hook_ref next = LOAD(results->head->last_tally);
	struct hook_tally *tally;

	/* The process can have made a circle of them. */
	for (int left = HOOK_SLOT_COUNT;
	     left-- > 0 && (tally = results_at(results, next, sizeof(*tally)));
	     next = LOAD(tally->previous)) {
		STORE(tally->negated_limit, 0);
		STORE(tally->limit, 0);
	}
}

void reader_alert_threads(struct hooked *hooked)
{
	struct hook_reader *reader = hooked->reader;
	bool ends = LOAD(hooked->memory->head.owner) & FUTEX_OWNER_DIED;

	if (!hooked->settings.budget || (!ends && now_ns() - reader->alerted_at < BETWEEN_ALERTS))
		return;
	take_arrivals(hooked);
	EACH (results, reader->processes)
		alert_threads(*results);
	reader->alerted_at = now_ns();
}

static void take_refusals(const struct hooked *hooked, struct profile *profile)
{
	const struct run_counters *run_counters = hooked_run_counters(hooked);
	struct hook_reader *reader = hooked->reader;

	if (run_counters)
		profile->unbegun += BOUNDED(growth(&run_counters->unbegun, &reader->unbegun));
	for (uint32_t target = 0; target < hooked->settings.targets; target++) {
		struct row *row = APPEND(profile->rows, { &reader->targets[target] });

		for (int reason = 0; run_counters && reason < REASONS; reason++)
			row->unmeasured[reason] = (int64_t)BOUNDED(
				growth(&run_counters->refused[target].calls[reason],
				       &reader->refused[target].calls[reason]));
	}
}

static void note_spoiled(const struct hooked *hooked)
{
	SCOPED_STRINGS processes = {};

	EACH (pid, hooked->reader->spoiled)
		APPEND(processes, formatted("%d", *pid));
	SCOPED char *list = text_join(&processes, MOST_NAMED);

	if (processes.count)
		APPEND(*hooked->plan->notes, formatted("calls are missing, as process%s %s "
						       "overwrote the memory of the hooks",
						       processes.count == 1 ? "" : "es", list));
	hooked->reader->spoiled.count = 0;
}

void hooks_collect(void *self, struct profile *profile)
{
	struct hooked *hooked = self;
	struct profile *ended = &hooked->reader->ended;

	take_refusals(hooked, profile);
	sweep(hooked, true, profile);
	EACH (row, ended->rows)
		APPEND(profile->rows, *row);
	for (int verdict = 0; verdict < LEFT_OUT; verdict++)
		profile->left_out[verdict] += ended->left_out[verdict];
	free(ended->rows.at);
	*ended = (struct profile){};
	if (hooked->stopped) {
		hooked->reader->waiting = 0;
		note_spoiled(hooked);
	}
}

int hooks_read_stream(void *self, const struct stream_reader *reader)
{
	struct hooked *hooked = self;
	bool last = hooked->stopped;
	uint64_t waiting = 0;

	if (!hooked->settings.records)
		return 0;
	take_arrivals(hooked);
	int rows = records_read(hooked, reader);

	reader_sweep(hooked);
	EACH (results, hooked->reader->processes)
		if (last && results_are_whole(*results))
			waiting += MIN(LOAD((*results)->head->sent) - (*results)->read,
				       hooked->settings.record_count);
	hooked->reader->waiting = waiting;
	/* Once the run has stopped, one pass has emptied them. */
	return last ? 0 : rows;
}

void hooks_status(const void *self, struct session_status *status)
{
	const struct hooked *hooked = self;
	const struct run_counters *run_counters = hooked_run_counters(hooked);

	if (!hooked->started)
		return;
	status->reached_limit |= hooked_reached_limit(hooked);
	status->unfollowed +=
		run_counters && hooked_attaches(hooked) ? LOAD(run_counters->unfollowed) : 0;
	status->slowed += run_counters ? ticks_in_ns(hooked, LOAD(run_counters->slowed)) : 0;
	status->waited += run_counters ? ticks_in_ns(hooked, LOAD(run_counters->waited)) : 0;
	status->overhead += hooked->reader->overhead;
	/* Counting is calibrated in a loop of its own, where it costs less than in a program. */
	status->overhead_is_low |= hooked->settings.budget > 0;
	status->pauses = hooked->pauses;
	status->lost += (run_counters ? LOAD(run_counters->lost) : 0) + hooked->reader->unread +
			hooked->reader->waiting;
}
