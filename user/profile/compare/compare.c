/* Pairs the rows of two runs, and gives each pair its verdict. */
#include "profile/compare/compare.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "profile/compare/estimate.h"

/* Standard deviations of a percentile's rank, and the calls below which it says nothing. */
enum {
	CONFIDENCE = 3,
	FEWEST_CALLS = 5,
	/* The mean and the total can lead too, and each gets this fraction of the error rate. */
	SHARE_OF_CHANCE = 6
};

const int compared_percents[PERCENTILES] = { 50, 90, 99 };
const char *const compared_names[] = { "p50", "p90", "p99", "mean", "total", "calls" };
const char *const direction_names[] = { "unsure", "lower", "higher", "same" };

/* What noise_bound() was given. */
static double error_of(uint64_t noise)
{
	return (double)noise / (double)noise_bound(1);
}

/* The shares of the old figure that those differences can be. */
static void set_range(struct change *change, double least, double most, double error)
{
	bool known = !change->is_noise[OLD] && !change->is_noise[NEW];

	change->low = !known ? NAN : least ? least / (change->old + copysign(error, least)) : 0;
	change->high = !known ? NAN : most ? most / (change->old - copysign(error, most)) : 0;
}

static struct change compare_at(const struct histogram *old, const struct histogram *new,
				int percent)
{
	const struct histogram *both[] = { old, new };
	double value[2] = { NAN, NAN }, low[2] = {}, high[2] = {}, share = percent / 100.0;
	uint64_t noise = MAX(old->noise, new->noise);
	bool enough = true;

	for (int i = 0; i < 2; i++) {
		double calls = (double)histogram_timed(both[i]),
		       play = 100 * CONFIDENCE * sqrt(share * (1 - share) / fmax(calls, 1));

		enough &= calls >= (noise ? FEWEST_CALLS / (1 - share) / 2 : 1);
		if (!both[i]->count)
			continue;
		value[i] = (double)histogram_percentile(both[i], percent);
		low[i] = (double)histogram_bounds(both[i], fmax(percent - play, 0)).lowest;
		high[i] = (double)histogram_bounds(both[i], fmin(percent + play, 100)).highest;
	}
	struct change change = { value[0],
				 value[1],
				 enough && fmax(low[1] - high[0], low[0] - high[1]) > (double)noise,
				 { value[0] < (double)old->noise, value[1] < (double)new->noise },
				 NAN,
				 NAN };

	if (enough)
		set_range(&change, low[1] - high[0] - (double)noise,
			  high[1] - low[0] + (double)noise, 0);
	return change;
}

static struct change compare_sums(const struct histogram *const values[SIDES],
				  enum statistic statistic)
{
	struct change change = { histogram_statistic(values[OLD], statistic),
				 histogram_statistic(values[NEW], statistic),
				 false,
				 { histogram_is_unsure(values[OLD], statistic),
				   histogram_is_unsure(values[NEW], statistic) },
				 NAN,
				 NAN };
	double variance = 0, noise = 0;

	for (int side = 0; side < SIDES; side++) {
		double calls = (double)histogram_timed(values[side]),
		       weight = statistic == SUM ? calls + (double)histogram_not_timed(values[side])
						 : 1;

		if (calls < (values[side]->noise ? FEWEST_CALLS : 1))
			return change;
		variance += weight * weight * histogram_variance(values[side]) / calls;
		noise = fmax(noise, weight * (double)values[side]->noise);
	}
	double difference = change.new - change.old, play = CONFIDENCE *sqrt(variance) + noise;

	change.beyond_noise = fabs(difference) > fmax(play, SAME_WITHIN / 2 * change.old);
	set_range(&change, difference - play, difference + play, 0);
	return change;
}

static struct change compare_calls(double old, double new)
{
	return (struct change){ old, new, fabs(new - old) > SAME_WITHIN / 2 * old,
				.low = new / old - 1, .high = new / old - 1 };
}

static bool is_part_of(const struct row *row, const struct row *wanted)
{
	return row->subject == wanted->subject &&
	       (!wanted->labels.count || !labels_compare(&row->labels, &wanted->labels));
}

static double calls_in(const struct profile *run, const struct row *wanted)
{
	double calls = 0;

	EACH (row, run->rows)
		calls += is_part_of(row, wanted) ? fmax(row_estimate(run, row), 0) : 0;
	return calls;
}

/* A row's calls in one of the runs. One without labels has all of its function's. The caller frees
 * it. */
static struct histogram values_in(const struct profile *run, const struct row *wanted, size_t v)
{
	struct histogram values = {};

	EACH (row, run->rows)
		if (is_part_of(row, wanted))
			histogram_merge(&values, &row->values[v]);
	return values;
}

double spread_between_runs(const struct profile *profile, const struct row *row, size_t v)
{
	double count = 0, sum = 0, squares = 0;

	EACH (run, profile->runs) {
		struct histogram values =
			profile->tree ? (struct histogram){} : values_in(run, row, v);
		double median = values.count ? histogram_middle(&values) : 0;

		count += values.count > 0;
		sum += median;
		squares += median * median;
		histogram_free(&values);
	}
	return count < 2 ? NAN
	       : sum	 ? sqrt(fmax(squares - sum * sum / count, 0) / (count - 1)) * count / sum
			 : 0;
}

/* By name alone if that is enough, as a new build may have another file name. */
static const struct row *counterpart(const struct profile *run, const struct profile *own,
				     const struct row *wanted)
{
	const struct subject *subject = wanted->subject;
	const struct row *found = NULL;
	size_t namesakes = 0;

	EACH (row, run->rows) {
		if (labels_compare(&row->labels, &wanted->labels) ||
		    strcmp(row->subject->name, subject->name) != 0)
			continue;
		if (!strcmp(lbasename(row->subject->object), lbasename(subject->object)))
			return row;
		found = row;
		namesakes++;
	}
	EACH (row, own->rows)
		namesakes +=
			found && !row->labels.count && !strcmp(row->subject->name, subject->name);
	return namesakes == 2 ? found : NULL;
}

struct profile compare_view(const struct profile *run, const struct profile *other)
{
	struct profile whole = profile_view(run, KEEP_NONE), split = profile_view(run, KEEP_VALUES);
	struct splits others = splits_of_values(&other->splits);
	struct profile view = profile_like(&split);

	view.duration_ns = whole.duration_ns;
	EACH (total, whole.rows) {
		APPEND(view.rows, *total);
		EACH (row, split.rows) {
			if (row->subject != total->subject || !row->labels.count ||
			    memcmp(&others, &split.splits, sizeof(others)) != 0)
				continue;
			APPEND(view.rows, *row);
			*row = (struct row){};
		}
	}
	whole.rows.count = 0;
	profile_free(&whole);
	profile_free(&split);
	return view;
}

struct pair {
	const struct row *rows[SIDES];
};

enum {
	OF_ERROR = COMPARED, /* of the floor */
	FIGURES
};

/* Those of each run that has calls, the percentiles first. */
struct figures {
	ARRAY(double) of[FIGURES];
};

static void add_figures(struct figures *figures, const struct histogram *values, double calls)
{
	for (int i = 0; i < PERCENTILES; i++)
		APPEND(figures->of[i],
		       i ? (double)histogram_percentile(values, compared_percents[i])
			 : histogram_middle(values));
	APPEND(figures->of[OF_MEAN], histogram_mean(values));
	APPEND(figures->of[OF_TOTAL], histogram_statistic(values, SUM));
	APPEND(figures->of[OF_CALLS], calls);
	APPEND(figures->of[OF_ERROR], error_of(values->noise));
}

static void gather_figures(const struct profile *const both[SIDES], const struct pair *pair,
			   const char *event, bool paired, struct figures figures[SIDES])
{
	for (size_t run = 0; run < MAX(both[OLD]->runs.count, both[NEW]->runs.count); run++) {
		struct histogram values[SIDES] = {};

		for (int side = 0; side < SIDES; side++)
			if (pair->rows[side] && run < both[side]->runs.count)
				values[side] =
					values_in(&both[side]->runs.at[run], pair->rows[side],
						  profile_find(both[side], event));
		for (int side = 0; side < SIDES; side++)
			if (pair->rows[side] && values[side].count &&
			    (!paired || values[!side].count))
				add_figures(&figures[side], &values[side],
					    calls_in(&both[side]->runs.at[run], pair->rows[side]));
		histogram_free(&values[OLD]);
		histogram_free(&values[NEW]);
	}
}

/*
 * A floor that is off moves both figures alike, which changes the share but not its sign. Where
 * the figures are hardly above it, that is not relied on. A percentile can be off by a bucket.
 */
static struct change change_between_runs(const struct series *series, double alpha, bool is_fine)
{
	struct estimate estimate = estimate_change(series, alpha);
	struct change change = { estimate.old,
				 estimate.new,
				 false,
				 { estimate.old < 2 * series->error,
				   estimate.new < 2 * series->error } };
	double slack = change.is_noise[OLD] || change.is_noise[NEW] || !is_fine ? series->error : 0;
	double least_share = is_fine ? SAME_WITHIN / 2 : 1.0 / OCTAVE_BUCKETS;

	change.beyond_noise = fmax(estimate.least, -estimate.most) > slack &&
			      fabs(change.new - change.old) > least_share * change.old;
	set_range(&change, estimate.least, estimate.most, series->error);
	return change;
}

static void conclude(struct change *change, bool by_runs)
{
	change->typical[OLD] = change->old;
	change->typical[NEW] = change->new;
	change->verdict = change->low >= -SAME_WITHIN && change->high <= SAME_WITHIN &&
					  (by_runs || !change->beyond_noise)
				  ? SAME
			  : !change->beyond_noise     ? UNSURE
			  : change->new < change->old ? LOWER
						      : HIGHER;
}

static bool has_changed(const struct change *change)
{
	return change->verdict == LOWER || change->verdict == HIGHER;
}

static double size_of(const struct change *change)
{
	return fabs(log(change->typical[NEW] / change->typical[OLD]));
}

/* Whether it says more than the other does. */
static bool outdoes(const struct change *change, const struct change *other)
{
	return has_changed(change) &&
	       (!has_changed(other) ||
		(size_of(change) > size_of(other) && (change->low > other->high + SAME_WITHIN ||
						      change->high < other->low - SAME_WITHIN)));
}

/*
 * Runs that were not made in turns need not have been of one length, so their totals say nothing.
 */
static enum compared lead_of(const struct comparison *comparison, bool paired)
{
	enum compared lead = OF_P50;

	if (outdoes(&comparison->at[OF_MEAN], &comparison->at[lead]))
		lead = OF_MEAN;
	return paired && outdoes(&comparison->at[OF_TOTAL], &comparison->at[lead]) ? OF_TOTAL
										   : lead;
}

static void judge_by_runs(struct comparison *comparison, const struct profile *const both[SIDES],
			  const struct pair *pair, struct method method)
{
	struct figures figures[SIDES] = {};

	gather_figures(both, pair, comparison->measure->name, method.paired, figures);
	struct series series = { .counts = { figures[OLD].of->count, figures[NEW].of->count },
				 .paired = method.paired };

	for (int i = 0; MIN(series.counts[OLD], series.counts[NEW]) > 1 && i < COMPARED; i++) {
		struct change *change = &comparison->at[i], sums = *change;

		series.error = 0;
		for (int side = 0; side < SIDES; side++) {
			comparison->runs[side] = series.counts[side];
			series.values[side] = figures[side].of[i].at;
			series.error =
				fmax(series.error, trimmed_mean(figures[side].of[OF_ERROR].at,
								series.counts[side]));
		}
		series.error *=
			i == OF_CALLS ? 0
			: i == OF_TOTAL
				? (double)MIN(comparison->values[OLD]->count / series.counts[OLD],
					      comparison->values[NEW]->count / series.counts[NEW])
				: 1;
		*change = change_between_runs(&series,
					      i == OF_MEAN || i == OF_TOTAL
						      ? method.alpha / SHARE_OF_CHANCE
						      : method.alpha,
					      i != OF_P90 && i != OF_P99);
		conclude(change, true);
		if (i >= OF_TOTAL) {
			change->old = sums.old;
			change->new = sums.new;
		}
	}
	for (int i = 0; i < FIGURES; i++) {
		free(figures[OLD].of[i].at);
		free(figures[NEW].of[i].at);
	}
}

static double ratio_in(const struct profile *run, const struct profile *view, const struct row *row,
		       const char *const events[2])
{
	struct histogram over = values_in(run, row, profile_find(view, events[0])),
			 under = values_in(run, row, profile_find(view, events[1]));
	double ratio = ratio_of_sums(&over, &under);

	histogram_free(&over);
	histogram_free(&under);
	return ratio;
}

/* A single run has one figure of a ratio, so only several give it a verdict. */
static void compare_ratio(struct comparison *comparison, const struct profile *const both[SIDES],
			  const struct pair *pair, struct method method)
{
	const char *const events[] = { comparison->measure->name,
				       both[NEW]->measures.at[comparison->ratio.under].name };
	struct change *change = &comparison->of_ratio;
	ARRAY(double) values[SIDES] = {};
	double whole[SIDES];

	for (int side = 0; side < SIDES; side++) {
		const struct profile *view = both[side];
		const struct row *row = pair->rows[side];

		whole[side] = row ? ratio_of_sums(comparison->values[side],
						  &row->values[profile_find(view, events[1])])
				  : NAN;
		EACH (run, view->runs) {
			double ratio = row ? ratio_in(run, view, row, events) : NAN;

			if (!isnan(ratio))
				APPEND(values[side], ratio);
		}
	}
	*change = (struct change){ whole[OLD], whole[NEW], .low = NAN, .high = NAN };
	if (values[OLD].count > 1 && values[NEW].count > 1)
		*change = change_between_runs(
			&(struct series){ { values[OLD].at, values[NEW].at },
					  { values[OLD].count, values[NEW].count } },
			method.alpha, true);
	conclude(change, true);
	free(values[OLD].at);
	free(values[NEW].at);
}

/* Such a total is of the calls that happened to be counted, as when events take turns. */
static bool lacks_calls(const struct comparison *comparison, const struct pair *pair)
{
	for (int side = 0; side < SIDES; side++)
		if (pair->rows[side] &&
		    (double)comparison->values[side]->count <
			    (double)pair->rows[side]->values[0].count * (1 - SAME_WITHIN / 2))
			return true;
	return false;
}

static struct comparison compare_pair(const struct profile *const both[SIDES],
				      const struct pair *pair, const struct measure *measure,
				      struct method method)
{
	static const struct histogram none;
	const struct row *either = pair->rows[NEW] ?: pair->rows[OLD];
	struct comparison comparison = { either->subject, measure, .labels = &either->labels,
					 .splits = &both[NEW]->splits };
	double calls[SIDES];

	for (int side = 0; side < SIDES; side++) {
		const struct row *row = pair->rows[side];

		comparison.values[side] =
			row ? &row->values[profile_find(both[side], measure->name)] : &none;
		calls[side] = row ? row_estimate(both[side], row) : NAN;
	}
	comparison.at[OF_CALLS] = compare_calls(calls[OLD], calls[NEW]);
	comparison.at[OF_TOTAL] = compare_sums(comparison.values, SUM);
	comparison.at[OF_MEAN] = compare_sums(comparison.values, MEAN);
	for (int i = 0; i < PERCENTILES; i++)
		comparison.at[i] = compare_at(comparison.values[OLD], comparison.values[NEW],
					      compared_percents[i]);
	for (int i = 0; i < COMPARED; i++)
		conclude(&comparison.at[i], false);
	judge_by_runs(&comparison, both, pair, method);
	if (lacks_calls(&comparison, pair))
		comparison.at[OF_TOTAL] =
			(struct change){ NAN, NAN, .low = NAN, .high = NAN, { NAN, NAN } };
	ratios_t ratios = measure == both[NEW]->measures.at ? (ratios_t){} : ratios_of(both[NEW]);

	EACH (ratio, ratios)
		if (&both[NEW]->measures.at[ratio->over] == measure &&
		    profile_find(both[OLD], both[NEW]->measures.at[ratio->under].name) >= 0)
			comparison.ratio = *ratio;
	free(ratios.at);
	if (*comparison.ratio.name)
		compare_ratio(&comparison, both, pair, method);
	comparison.lead = lead_of(&comparison, method.paired);
	comparison.verdict = comparison.at[comparison.lead].verdict;
	return comparison;
}

static bool is_compared(const struct measure *measure, const struct profile *old,
			const struct strings *events)
{
	bool wanted = !events->count;

	EACH (event, *events)
		wanted |= !strcmp(*event, measure->name);
	return wanted && profile_find(old, measure->name) >= 0;
}

/* By how much its total has moved, or -1 with no verdict. */
static double moved(const struct comparison *one)
{
	const struct change *total = &one->at[OF_TOTAL];

	if (one->verdict != LOWER && one->verdict != HIGHER)
		return -1;
	return fabs(fmax(total->new, 0) - fmax(total->old, 0));
}

/* The others keep their order, and so do rows by labels, which stand under their function. */
static void put_changes_first(struct comparison *all, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (all[i].labels->count)
			return;
	for (size_t i = 1; i < count; i++) {
		struct comparison one = all[i];
		size_t place = i;

		for (; place && moved(&all[place - 1]) < moved(&one); place--)
			all[place] = all[place - 1];
		all[place] = one;
	}
}

comparisons_t compare_runs(const struct profile *old, const struct profile *new,
			   struct method method)
{
	const struct profile *const both[SIDES] = { old, new };
	ARRAY(struct pair) pairs = {};
	comparisons_t list = {};
	size_t events = 0;

	EACH (row, new->rows) {
		const struct row *before = counterpart(old, new, row);

		if (!row_is_empty(row) || (before && !row_is_empty(before)))
			APPEND(pairs, { { before, row } });
	}
	EACH (row, old->rows)
		if (!row_is_empty(row) && !counterpart(new, old, row))
			APPEND(pairs, { { row, NULL } });
	EACH (measure, new->measures)
		events += is_compared(measure, old, method.events);
	/* Among many comparisons some would stand out by chance. */
	method.alpha /= (double)MAX(events * pairs.count, 1);
	EACH (measure, new->measures) {
		if (!is_compared(measure, old, method.events))
			continue;
		EACH (pair, pairs)
			APPEND(list, compare_pair(both, pair, measure, method));
		put_changes_first(list.at + list.count - pairs.count, pairs.count);
	}
	free(pairs.at);
	return list;
}

static double plain_share(const struct change *change)
{
	const double *typical = change->typical;

	return typical[NEW] == typical[OLD] ? 0 : typical[NEW] / typical[OLD] - 1;
}

double change_share(const struct change *change)
{
	return change->is_noise[OLD] || change->is_noise[NEW] ? NAN : plain_share(change);
}

bool is_regression(const struct change *change, double allowed)
{
	return change->beyond_noise && plain_share(change) > allowed;
}

bool is_undecided(const struct change *change, double allowed)
{
	return !is_regression(change, allowed) && change->verdict != LOWER &&
	       !(change->high <= allowed);
}
