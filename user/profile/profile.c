/* Adds, merges and sorts the rows of profiles. */
#include "profile/profile.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "profile/sampling.h"
#include "profile/tree.h"
#include "support/text.h"

const struct reason_text reason_texts[REASONS] = {
	[REASON_UNWOUND] = { "unwound", "never returned: exception, longjmp, exit or exec" },
	[REASON_TOO_DEEP] = { "too_deep", "nested deeper than the probes can follow" },
	[REASON_NO_ROOM] = { "no_room", "came when a map was full" },
	[REASON_MISSED] = { "missed", "had a probe skipped, or interrupted funcstat" },
	[REASON_IN_FLIGHT] = { "in_flight", "still running when measuring stopped" },
	[REASON_CUT_OFF] = { "cut_off",
			     "still running when its probes came off, so > marks lower bounds" },
	[REASON_NO_END] = { "no_end", "its key began again before its end had come" },
};

int64_t row_calls(const struct row *row)
{
	int64_t calls = (int64_t)row->values[0].count + row->values[0].untimed.rest;

	for (int reason = 0; reason < REASONS; reason++)
		calls += row->unmeasured[reason];
	return calls;
}

void row_merge(struct row *into, const struct row *from)
{
	for (int reason = 0; reason < REASONS; reason++)
		into->unmeasured[reason] += from->unmeasured[reason];
	for (int v = 0; v < MAX_VALUES; v++) {
		histogram_merge(&into->values[v], &from->values[v]);
		into->shares[v].sum += from->shares[v].sum;
		into->shares[v].units += from->shares[v].units;
		into->shares[v].calls += from->shares[v].calls;
	}
	into->cut_short += from->cut_short;
	into->resumed += from->resumed;
	into->joined_late |= from->joined_late;
	into->started_late += from->started_late;
	into->overhead += from->overhead;
	into->subtracted += from->subtracted;
	into->below_min += from->below_min;
	branches_merge(&into->branches, &from->branches);
	if (from->explanation) {
		into->explanation = into->explanation ?: xcalloc(1, sizeof(*into->explanation));
		explanation_merge(into->explanation, from->explanation);
	}
	into->seen.ns += from->seen.ns;
	into->seen.low |= from->seen.low;
	into->seen.work += from->seen.work;
	into->seen.all_work += from->seen.all_work;
}

bool row_has_windows(const struct profile *profile, const struct row *row)
{
	return profile->budget > 0 && strcmp(row->subject->probe, "hook") != 0;
}

double row_observed(const struct profile *profile, const struct row *row)
{
	double duration = fmax((double)profile->duration_ns, 1),
	       attached = fmax(1 - (double)profile->gap_ns / duration, 0);

	if (!row_has_windows(profile, row) ||
	    (row->seen.ns && row->seen.work == row->seen.all_work && !profile->gap_ns))
		return attached;
	return fmin((double)row->seen.ns / duration, attached);
}

double row_estimate(const struct profile *profile, const struct row *row)
{
	double share = row_observed(profile, row);

	if (share < 1 && row->seen.work > 0 && row->seen.all_work > row->seen.work)
		share = row->seen.work / row->seen.all_work;
	return share > 0 ? round((double)row_calls(row) / share) : NAN;
}

bool row_is_lower_bound(const struct row *row, size_t v, enum statistic statistic)
{
	return row->cut_short || row->started_late ||
	       (statistic == MAXIMUM && row_not_timed(row) > 0) ||
	       histogram_could_rise(&row->values[v], statistic,
				    MAX(row->unmeasured[REASON_CUT_OFF], 0));
}

double row_overhead(const struct row *row)
{
	return row->overhead && row->values[0].count
		       ? round((double)row->overhead / (double)row->values[0].count)
		       : NAN;
}

double row_per_unit(const struct row *row, size_t v)
{
	return row->shares[v].units ? (double)row->shares[v].sum / (double)row->shares[v].units
				    : NAN;
}

bool row_is_empty(const struct row *row)
{
	/* A thread that stalls can add a call's time in one interval, and its counts in the next.
	 */
	for (int v = 0; v < MAX_VALUES; v++)
		if (row->values[v].count)
			return false;
	return !row_calls(row) && !row->branches.count && !row->below_min;
}

void row_free(struct row *row)
{
	branches_free(&row->branches);
	if (row->explanation)
		explanation_free(row->explanation);
	free(row->explanation);
	free(row->parent);
	labels_free(&row->labels);
	for (int v = 0; v < MAX_VALUES; v++)
		histogram_free(&row->values[v]);
}

struct profile profile_like(const struct profile *profile)
{
	struct profile copy = *profile;

	copy.rows = (typeof(copy.rows)){};
	copy.sampling = NULL;
	copy.measures = (typeof(copy.measures)){};
	copy.duration_ns = copy.unbegun = copy.reattachments = copy.gap_ns = 0;
	copy.workload = (struct workload){};
	memset(copy.left_out, 0, sizeof(copy.left_out));
	EACH (measure, profile->measures)
		APPEND(copy.measures, *measure);
	return copy;
}

static int compare_keys(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(a->subject->order, b->subject->order) ?: COMPARE(!a->parent, !b->parent) ?: strcmp(a->parent ?: "", b->parent ?: "") ?: labels_compare(&a->labels, &b->labels);
}

/* Rows of one stretch of time that differ in their labels were observed together. */
static void join_rows(struct row *into, const struct row *from, enum keep keep)
{
	uint64_t observed = MAX(into->seen.ns, from->seen.ns);

	row_merge(into, from);
	if (keep != KEEP_ALL)
		into->seen.ns = observed;
}

void profile_merge(struct profile *into, const struct profile *from, enum keep keep)
{
	size_t kept = 0;

	into->duration_ns += from->duration_ns;
	into->unbegun += from->unbegun;
	into->reattachments += from->reattachments;
	into->gap_ns += from->gap_ns;
	workload_merge(&into->workload, &from->workload);
	if (from->sampling && !into->sampling)
		into->sampling = sampling_new(from->sampling->event, from->sampling->scope);
	if (from->sampling)
		sampling_merge(into->sampling, from->sampling);
	for (int verdict = 0; verdict < LEFT_OUT; verdict++)
		into->left_out[verdict] += from->left_out[verdict];
	SORT(into->rows, compare_keys);
	struct {
		struct row *at;
		size_t count;
	} known = { NULL, into->rows.count };

	EACH (row, from->rows) {
		labels_t values =
			keep & KEEP_VALUES ? labels_of_values(&row->labels) : (labels_t){};
		struct row key = { row->subject, keep & KEEP_PARENTS ? row->parent : NULL,
				   keep & KEEP_LABELS ? row->labels : values },
			   *match;

		known.at = into->rows.at;
		match = SEARCH(known, &key, compare_keys);
		if (!match)
			match = APPEND(into->rows,
				       { key.subject, key.parent ? xstrdup(key.parent) : NULL,
					 labels_copy(&key.labels) });
		row_merge(match, row);
		labels_free(&values);
	}
	if (into->rows.count == known.count)
		return;
	SORT(into->rows, compare_keys);
	EACH (row, into->rows) {
		if (kept && !compare_keys(&into->rows.at[kept - 1], row)) {
			join_rows(&into->rows.at[kept - 1], row, keep);
			row_free(row);
		} else {
			into->rows.at[kept++] = *row;
		}
	}
	into->rows.count = kept;
}

static double weight_of(const struct row *row)
{
	return row->values[0].count ? histogram_statistic(row->values, SUM) : 0;
}

int row_compare_weights(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->rank != b->rank)
		return COMPARE(b->rank, a->rank);
	return COMPARE(weight_of(b), weight_of(a)) ?:
	       COMPARE(row_calls(b), row_calls(a))	   ?:
							      compare_keys(a, b);
}

/* A budget observes a function, and so all of its rows. Its unlabelled row comes after those. */
static void share_observations(struct profile *profile)
{
	for (size_t i = profile->rows.count; i-- > 1;) {
		struct row *row = &profile->rows.at[i - 1];

		if (row->subject == row[1].subject && !row->seen.all_work)
			row->seen = row[1].seen;
	}
}

static void order_flat(struct profile *profile)
{
	const struct subject *last = NULL;
	size_t kept = 0;

	SORT(profile->rows, compare_keys);
	share_observations(profile);
	EACH (row, profile->rows) {
		if (row_is_empty(row) &&
		    (row->labels.count || row->subject == last || row->subject->optional)) {
			row_free(row);
			continue;
		}
		last = row->subject;
		profile->rows.at[kept++] = *row;
	}
	profile->rows.count = kept;
	if (profile->arrangement.column || !splits_end_in_sizes(&profile->splits))
		SORT(profile->rows, row_compare_weights);
}

static int compare_names(const void *left, const void *right)
{
	const struct subject *a = (*(struct row *const *)left)->subject,
			     *b = (*(struct row *const *)right)->subject;

	return a == b ? 0 : strcmp(a->name, b->name);
}

/* In the order of the alphabet, it is one of the two neighbours. */
static void find_rivals(struct profile *profile)
{
	ARRAY(struct row *) rows = {};

	EACH (row, profile->rows)
		APPEND(rows, row);
	SORT(rows, compare_names);
	for (size_t first = 0, end = 0; first < rows.count; first = end) {
		const char *name = rows.at[first]->subject->name,
			   *rival = first ? rows.at[first - 1]->subject->name : NULL;

		while (end < rows.count && !compare_names(&rows.at[first], &rows.at[end]))
			end++;
		if (end < rows.count)
			rival = name_rival(name, rival, rows.at[end]->subject->name);
		for (size_t i = first; i < end; i++)
			rows.at[i]->rival = rival;
	}
	free(rows.at);
}

static int compare_titles(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return strcmp(a->subject->name, b->subject->name) ?: labels_compare(&a->labels, &b->labels);
}

static void rank_rows(struct profile *profile)
{
	enum sort_column column = profile->arrangement.column;
	size_t v = leading_event(profile);

	if (column == SORT_BY_NAME)
		SORT(profile->rows, compare_titles);
	EACH (row, profile->rows)
		row->rank = column == SORT_BY_NAME ? -(double)(row - profile->rows.at)
			    : column == SORT_BY_CALLS
				    ? (double)row_calls(row)
				    : fmax(histogram_statistic(&row->values[v],
							       column - SORT_BY_STATISTIC),
					   -1);
}

void profile_tidy(struct profile *profile)
{
	if (profile->arrangement.column)
		rank_rows(profile);
	(profile->tree ? tree_order : order_flat)(profile);
	find_rivals(profile);
	if (profile->sampling)
		sampling_tidy(profile->sampling);
}

struct profile profile_view(const struct profile *profile, enum keep keep)
{
	struct profile view = profile_like(profile);

	view.tree &= !!(keep & KEEP_PARENTS);
	if (!(keep & KEEP_LABELS))
		view.splits =
			keep & KEEP_VALUES ? splits_of_values(&view.splits) : (struct splits){};
	profile_merge(&view, profile, keep);
	profile_tidy(&view);
	return view;
}

void profile_free(struct profile *profile)
{
	EACH (row, profile->rows)
		row_free(row);
	sampling_free(profile->sampling);
	free(profile->rows.at);
	free(profile->measures.at);
	*profile = (struct profile){};
}

const char *profiles_differ(const struct profile *a, const struct profile *b)
{
	if (!a->sampling != !b->sampling)
		return "command: only some are of profile or annotate";
	if (a->sampling && strcmp(a->sampling->event ?: "", b->sampling->event ?: "") != 0)
		return "-e";
	if (a->raw != b->raw)
		return "--raw";
	if (strcmp(a->minimum ?: "", b->minimum ?: "") != 0)
		return "--min";
	if (strcmp(a->key ?: "", b->key ?: "") != 0)
		return "--key";
	return strcmp(a->where ?: "", b->where ?: "") != 0 ? "--where" : NULL;
}

int profile_find(const struct profile *profile, const char *name)
{
	for (size_t v = 0; v < profile->measures.count; v++)
		if (!strcmp(profile->measures.at[v].name, name))
			return (int)v;
	return -1;
}

void subject_free(struct subject *subject)
{
	free(subject->name);
	free(subject->object);
	free(subject->symbol);
	free(subject->file);
	free(subject->build_id);
	strings_free(&subject->aliases);
}
