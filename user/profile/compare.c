#include "profile/compare.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Standard deviations of a percentile's rank, and the calls below which it says nothing. */
enum {
	CONFIDENCE = 3,
	FEWEST_CALLS = 5
};

const int compared_percents[PERCENTILES] = { 50, 90, 99 };

static struct change compare_at(const struct histogram *old, const struct histogram *new,
				int percent)
{
	const struct histogram *both[] = { old, new };
	double value[2] = { NAN, NAN }, low[2] = {}, high[2] = {}, share = percent / 100.0;
	uint64_t noise = MAX(old->noise, new->noise);
	bool enough = true;

	for (int i = 0; i < 2; i++) {
		double calls = (double)both[i]->count,
		       play = 100 * CONFIDENCE * sqrt(share * (1 - share) / fmax(calls, 1));

		enough &= calls >= (noise ? FEWEST_CALLS / (1 - share) / 2 : 1);
		if (!both[i]->count)
			continue;
		value[i] = (double)histogram_percentile(both[i], percent);
		low[i] = (double)histogram_bounds(both[i], fmax(percent - play, 0)).lowest;
		high[i] = (double)histogram_bounds(both[i], fmin(percent + play, 100)).highest;
	}
	return (struct change){ value[0], value[1],
				enough &&
					fmax(low[1] - high[0], low[0] - high[1]) > (double)noise };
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
	const struct row *old, *new;
};

static void add(comparisons_t *list, const struct profile *old, const struct profile *new,
		const struct pair *pair, size_t v)
{
	static const struct histogram none;
	const struct measure *measure = &new->measures.at[v];
	struct comparison *comparison =
		APPEND(*list, { (pair->new ?: pair->old)->subject,
				measure,
				{ pair->old ? row_estimate(old, pair->old) : NAN,
				  pair->new ? row_estimate(new, pair->new) : NAN },
				.labels = &(pair->new ?: pair->old)->labels,
				.splits = &new->splits });

	for (int i = 0; i < PERCENTILES; i++)
		comparison->at[i] = compare_at(
			pair->old ? &pair->old->values[profile_find(old, measure->name)] : &none,
			pair->new ? &pair->new->values[v] : &none, compared_percents[i]);
}

comparisons_t compare_runs(const struct profile *old, const struct profile *new,
			   const struct strings *events)
{
	ARRAY(struct pair) pairs = {};
	comparisons_t list = {};

	EACH (row, new->rows) {
		const struct row *before = counterpart(old, new, row);

		if (!row_is_empty(row) || (before && !row_is_empty(before)))
			APPEND(pairs, { before, row });
	}
	EACH (row, old->rows)
		if (!row_is_empty(row) && !counterpart(new, old, row))
			APPEND(pairs, { row, NULL });
	for (size_t v = 0; v < new->measures.count; v++) {
		bool wanted = !events->count;

		EACH (event, *events)
			wanted |= !strcmp(*event, new->measures.at[v].name);
		if (wanted && profile_find(old, new->measures.at[v].name) >= 0)
			EACH (pair, pairs)
				add(&list, old, new, pair, v);
	}
	free(pairs.at);
	return list;
}

double change_share(const struct change *change)
{
	return change->new == change->old ? 0 : change->new / change->old - 1;
}

bool is_regression(const struct comparison *comparison, double allowed)
{
	return comparison->at[0].beyond_noise && change_share(&comparison->at[0]) > allowed;
}
