/* Reads what is new in the counts of a process's rows. */
#include <math.h>
#include <sys/param.h>

#include "backend/hooks/results.h"
#include "profile/drain.h"
#include "support/system.h"

/* One reading of a process's rows. */
struct reading {
	const struct hooked *hooked;
	struct results *results;
	int64_t chunks_left; /* no two rows share one, unless the process has overwritten them */
};

#define GROWTH(shared, seen, field) growth(&(shared)->field, &(seen)->field)

uint64_t ticks_in_ns(const struct hooked *hooked, uint64_t ticks)
{
	return (int64_t)ticks < 0 ? 0 : ticks_to_ns(ticks, hooked->settings.tick);
}

static uint64_t in_units(const struct hooked *hooked, uint32_t v, uint64_t count)
{
	return v ? count : ticks_in_ns(hooked, count);
}

static bool take_chunk(struct reading *reading, hook_ref ref, struct chunk *news)
{
	const struct chunk *chunk = results_at(reading->results, ref, sizeof(*chunk));
	bool any = false;

	if (!chunk || reading->chunks_left-- < 0)
		return false;
	struct chunk *seen = results_mirror(reading->results, chunk);

	for (uint32_t i = 0; i < OCTAVE_BUCKETS; i++)
		any |= (news->counts[i] = GROWTH(chunk, seen, counts[i])) != 0;
	return any;
}

/* Returns what nested hooks have cost. */
static uint64_t take_histogram(struct reading *reading, const struct totals *totals, uint32_t v,
			       struct histogram *into)
{
	struct totals *seen = results_mirror(reading->results, totals), news = {};
	struct chunk chunks[OCTAVES + 1];
	uint32_t count = 0;

	for (uint32_t octave = 0; octave < OCTAVES; octave++)
		if (take_chunk(reading, LOAD(totals->chunks[octave]), &chunks[count + 1]))
			news.chunks[octave] = ++count;
	if (!count)
		return 0;
	news.sum = GROWTH(totals, seen, sum);
	news.nested = (int64_t)GROWTH(totals, seen, nested);
	news.floor = (int64_t)in_units(reading->hooked, v, GROWTH(totals, seen, floor));
	news.probes = (int64_t)in_units(reading->hooked, v, GROWTH(totals, seen, probes));
	/* Each interval has its own extremes. The process only ever raises these. */
	news.max = TAKE(((struct totals *)totals)->max);
	news.inverted_min = TAKE(((struct totals *)totals)->inverted_min);
	return histogram_drain(into, &news, chunks, OCTAVES + 1);
}

static uint64_t cost_of(const struct hooked *hooked, const struct hook_owner *owner)
{
	return BOUNDED(ticks_in_ns(hooked, LOAD(owner->cost)));
}

/* What it has cost to count that many calls, and time none of them. */
static uint64_t cost_of_counting(const struct hooked *hooked, const __u64 *sixteenths, uint32_t v,
				 uint64_t calls)
{
	return BOUNDED(in_units(hooked, v,
				(uint64_t)((unsigned __int128)LOAD(sixteenths[v]) * calls / 16)));
}

/* Adds the calls that the timed ones stand for. Returns what nested hooks have cost those. */
static uint64_t take_untimed(struct reading *reading, const struct hook_row *row, uint32_t v,
			     struct histogram *into)
{
	const struct hook_untimed *all =
		results_at(reading->results, LOAD(row->untimed),
			   reading->hooked->settings.values * sizeof(*all));
	struct histogram found = {};

	if (!all)
		return 0;
	struct hook_untimed *seen = results_mirror(reading->results, all + v);
	uint64_t nested = take_histogram(reading, &all[v].totals, v, &found);
	long double before = ldexpl(seen->variance[1], 64) + seen->variance[0];

	if (!found.count)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(seen->variance); i++)
		seen->variance[i] = LOAD(all[v].variance[i]);
	histogram_add_untimed(
		into, &found,
		fmax((double)(ldexpl(seen->variance[1], 64) + seen->variance[0] - before), 0));
	histogram_free(&found);
	return nested;
}

/* Returns the calls that have only been counted since the last time. */
static uint64_t take_not_timed(const struct reading *reading, struct known_row *known,
			       uint64_t *overhead)
{
	const struct hook_row *shared = known->row;
	struct hook_row *seen = results_mirror(reading->results, shared);
	size_t target = known->subject - reading->hooked->reader->targets;
	const struct hook_tally *tally = target < reading->hooked->settings.targets
						 ? results_at(reading->results, LOAD(shared->tally),
							      tally_word_at(target + 1))
						 : NULL;
	uint64_t gated = BOUNDED(GROWTH(shared, seen, not_timed)), before = known->tallied;

	if (tally)
		known->tallied = MAX(BOUNDED(tally_count(LOAD(tally->words[target]))), before);
	*overhead = cost_of_counting(reading->hooked, known->owner->gated_cost, 0, gated) +
		    cost_of_counting(reading->hooked, known->owner->tally_cost, 0,
				     known->tallied - before);
	return gated + known->tallied - before;
}

/*
 * With time alone, what nested hooks cost is an estimate. That of counting is no more than a guess,
 * as it depends on the code around a trampoline, and can be three times what calibration finds.
 */
static uint64_t noise_of(const struct hooked *hooked, const struct hook_owner *owner, uint32_t v,
			 uint64_t calls, uint64_t nested, uint64_t counted_inside)
{
	uint64_t error = BOUNDED(in_units(hooked, v, LOAD(owner->error[v])));
	uint64_t counting =
		cost_of_counting(hooked,
				 hooked->settings.tallies ? owner->tally_cost : owner->gated_cost,
				 v, counted_inside) /
		calls;

	counting = hooked->settings.tallies ? 2 * counting : floor_error(counting, 0);
	return noise_bound(error ? error + MAX(floor_error(nested / calls, 0), counting)
				 : counting);
}

static void take_shares(const struct reading *reading, const struct hook_row *shared,
			struct row *row)
{
	uint32_t values = reading->hooked->settings.values;
	const struct share *shares =
		results_at(reading->results, LOAD(shared->shares), values * sizeof(*shares));
	struct share *seen = shares ? results_mirror(reading->results, shares) : NULL;

	for (uint32_t v = 0; shares && v < values; v++)
		if (row->values[v].count)
			row->shares[v] = (struct share){ GROWTH(shares + v, seen + v, sum),
							 GROWTH(shares + v, seen + v, units),
							 GROWTH(shares + v, seen + v, calls) };
}

static void take_values(struct reading *reading, struct known_row *known, struct row *row)
{
	const struct hooked *hooked = reading->hooked;
	struct hook_row *seen = results_mirror(reading->results, known->row);
	uint64_t inside = BOUNDED(GROWTH(known->row, seen, counted_inside)), counting = 0,
		 not_timed =
			 hooked->settings.budget ? take_not_timed(reading, known, &counting) : 0,
		 timing = 0;

	for (uint32_t v = 0; v < hooked->settings.values; v++) {
		struct histogram *values = &row->values[v];
		uint64_t nested = take_histogram(reading, &known->row->totals[v], v, values);

		timing += v ? 0 : cost_of(hooked, known->owner) * values->count;
		nested += take_untimed(reading, known->row, v, values);
		if (values->count == row->values[0].count)
			values->untimed.rest = (int64_t)(not_timed - values->untimed.count);
		if (!values->count)
			continue;
		values->noise = noise_of(hooked, known->owner, v, values->count, nested, inside);
		values->untimed.self = !inside		    ? SELF_EXACT
				       : hooked->plan->tree ? SELF_ESTIMATED
							    : SELF_UNKNOWN;
		if (v)
			continue;
		row->overhead = nested + timing + counting;
		row->subtracted = nested + BOUNDED((uint64_t)values->floor);
	}
	take_shares(reading, known->row, row);
	hooked->reader->overhead +=
		timing + counting + cost_of(hooked, known->owner) * row->below_min;
}

/* The ids of a container mean nothing here. */
static bool may_be_alive(const struct results *results, const struct hook_owner *owner)
{
	return !results->gone && (LOAD(owner->pid) != (uint32_t)results->pid ||
				  thread_is_running((pid_t)LOAD(owner->tid)));
}

static bool starts_late(const struct hooked *hooked, const struct subject *subject)
{
	size_t target = subject - hooked->reader->targets;

	return target < hooked->settings.targets && hooked->plan->targets->at[target].starts_late;
}

static void take_row(struct reading *reading, struct known_row *known, struct profile *profile)
{
	const struct hooked *hooked = reading->hooked;
	const struct hook_row *shared = known->row;
	struct hook_row *seen = results_mirror(reading->results, shared);
	struct row row = { known->subject, .below_min = BOUNDED(GROWTH(shared, seen, below)),
			   .cut_short = BOUNDED(GROWTH(shared, seen, cut_short)) };

	take_values(reading, known, &row);
	for (int reason = 0; reason < ARENA_LOSSES; reason++)
		row.unmeasured[reason] = BOUNDED_CHANGE(GROWTH(shared, seen, unmeasured[reason]));
	known->ended += row_calls(&row) - row_not_timed(&row) + row.below_min;
	row.started_late = starts_late(hooked, known->subject) ? row_timed(&row) : 0;
	uint64_t entered = BOUNDED(LOAD(shared->entered));

	if ((hooked->stopped || reading->results->gone) && !hooked_reached_limit(hooked) &&
	    entered > known->ended)
		row.unmeasured[may_be_alive(reading->results, known->owner) ? REASON_IN_FLIGHT
									    : REASON_UNWOUND] +=
			(int64_t)(entered - known->ended);
	/* In a tree, a caller that has not ended yet holds its callees. */
	if (row_is_empty(&row) && !hooked->plan->tree)
		return;
	row.parent = known->parent ? xstrdup(known->parent) : NULL;
	row.labels = labels_copy(&known->labels);
	APPEND(profile->rows, row);
}

static void take_left_out(const struct reading *reading, const struct hook_owner *owner,
			  struct profile *profile)
{
	struct hook_owner *seen = results_mirror(reading->results, owner);

	for (int verdict = 0; verdict < LEFT_OUT; verdict++) {
		uint64_t calls = BOUNDED(GROWTH(owner, seen, left_out[verdict]));

		profile->left_out[verdict] += calls;
		reading->hooked->reader->overhead += calls * cost_of(reading->hooked, owner);
	}
}

void rows_take(const struct hooked *hooked, struct results *results, struct profile *profile)
{
	struct reading reading = { hooked, results, (int64_t)results->units };

	if (!results_are_whole(results))
		return;
	meet_new_rows(hooked, results);
	/* Each thread has a row at least: that of its calibration. */
	EACH (known, results->rows) {
		if (known->subject)
			take_row(&reading, known, profile);
		if (known->owner)
			take_left_out(&reading, known->owner, profile);
	}
}
