/* The JSON report, which is also the saved-run format. */
#include "view/data/data.h"
#include "view/text/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "profile/ratios.h"
#include "support/notes.h"
#include "view/data/json_values.h"
#include "view/text/explain.h"

static json_object *buckets_of(const struct histogram *histogram)
{
	json_object *buckets = json_object_new_array();

	EACH (bucket, histogram->buckets) {
		uint64_t numbers[] = { bucket_lowest(bucket->index), bucket_highest(bucket->index),
				       bucket->count - bucket->untimed, bucket->untimed };
		int count = (int)ARRAY_SIZE(numbers) - !histogram->untimed.count;
		json_object *array = json_object_new_array_ext(count);

		for (int i = 0; i < count; i++)
			json_object_array_add(array, json_object_new_uint64(numbers[i]));
		json_object_array_add(buckets, array);
	}
	return buckets;
}

static json_object *event_of(const struct histogram *histogram, const struct measure *measure)
{
	json_object *event = json_object_new_object();

#define STATISTIC(key, kind, value)                                                                \
	put(event, key, histogram->count ? json_object_new_##kind(value) : NULL)
	put_text(event, "unit", measure->unit);
	if (measure->per_ns > 0)
		put_real(event, "stands_in_per_ns", measure->per_ns);
	put_number(event, "count", histogram_timed(histogram));
	STATISTIC("sum", uint64, histogram->sum - histogram->untimed.sum);
	put_count(event, "self", histogram_timed_self(histogram),
		  histogram->count && histogram->untimed.self != SELF_UNKNOWN);
	STATISTIC("floor", int64, histogram_floor(histogram));
	STATISTIC("min", uint64, histogram->min);
	STATISTIC("p50", uint64, histogram_percentile(histogram, 50));
	STATISTIC("p90", uint64, histogram_percentile(histogram, 90));
	STATISTIC("p99", uint64, histogram_percentile(histogram, 99));
	STATISTIC("max", uint64, histogram->max);
	STATISTIC("noise_below", uint64, histogram->noise);
	STATISTIC("noise", boolean, histogram_is_noise(histogram));
	if (histogram->step > 1)
		put_number(event, "step", histogram->step);
	put(event, "buckets", buckets_of(histogram));
	return event;
}

static void put_estimate(json_object *event, const char *key, double value)
{
	put_count(event, key, isnan(value) ? 0 : (uint64_t)fmin(fmax(round(value), 0), 0x1p63),
		  !isnan(value));
}

/* The last part is for adding runs up. */
static void put_estimates(json_object *event, const struct histogram *histogram)
{
	put_estimate(event, "estimated_sum", histogram_statistic(histogram, SUM));
	put_estimate(event, "estimated_sum_error",
		     histogram->count ? histogram_error(histogram) : NAN);
	put_estimate(event, "estimated_self", histogram_statistic(histogram, SELF));
	json_object *untimed = put(event, "untimed", json_object_new_object());

	put_number(untimed, "count", MAX(histogram_not_timed(histogram), 0));
	put_number(untimed, "sum", histogram->untimed.sum);
	put_real(untimed, "variance", histogram->untimed.variance);
	put_number(untimed, "weighted_self", histogram_self(histogram));
	put_text(untimed, "self_is", self_kinds[histogram->untimed.self]);
}

static void put_lower_bounds(json_object *event, const struct row *row, size_t v)
{
	json_object *names = NULL;

	for (int statistic = 0; statistic < STATISTICS; statistic++) {
		if (!row->values[v].count || !row_is_lower_bound(row, v, statistic))
			continue;
		names = names ?: put(event, "lower_bounds", json_object_new_array());
		json_object_array_add(names, json_text(statistic_names[statistic]));
	}
}

static void put_share(json_object *share, const struct row *row, size_t v)
{
	put_real(share, "mean", row_per_unit(row, v));
	put_number(share, "sum", row->shares[v].sum);
	put_number(share, "units", row->shares[v].units);
	put_number(share, "calls", row->shares[v].calls);
}

static void put_labels(json_object *target, const struct splits *splits, const labels_t *labels)
{
	json_object *all = labels->count ? json_object_new_object() : NULL;

	for (int i = 0; i < splits->count; i++)
		if (splits->at[i] != SPLIT_VALUE)
			put(target, splits->names[i], NULL);
	EACH (label, *labels) {
		const char *name = splits->names[label - labels->at];

		put(all, name, json_label(label));
		if (label->kind != SPLIT_VALUE)
			put(target, name, json_label(label));
		if (label->kind == SPLIT_THREAD || label->kind == SPLIT_PROCESS)
			put_number(target, "pid", label->pid);
		if (label->kind == SPLIT_THREAD)
			put_number(target, "tid", label->id);
	}
	put(target, "labels", all);
}

static json_object *branch_of(const struct profile *profile, const struct branch *branch)
{
	json_object *object = json_object_new_object();
	bool conditional = branch->kind == BRANCH_CONDITIONAL;

	put(object, "offset", json_object_new_int64(branch->offset));
	put_text(object, "kind", branch_kinds[branch->kind]);
	put(object, "file", branch->file ? json_text(branch->file) : NULL);
	put_count(object, "line", branch->line, branch->file);
	put_text(object, "source", branch->source);
	put_count(object, "taken", branch->taken, !branch->unseen);
	put_count(object, "not_taken", branch->not_taken, !branch->unseen);
	if (!strcmp(profile->branches, "lbr"))
		put_count(object, "mispredicted", branch->mispredicted,
			  !branch->unseen && !branch->lacks_predictions);
	if (conditional) {
		put(object, "to", json_object_new_int64(branch->to));
		put_count(object, "changes", branch->changes,
			  !branch->unseen && branches_are_exact(profile));
		return object;
	}
	json_object *goals = put(object, "destinations", json_object_new_object());

	EACH (goal, branch->goals)
		put_number(goals, goal->name, goal->count);
	return object;
}

static json_object *path_of(const struct row *row)
{
	SCOPED char *callers = xstrdup(row->parent);
	json_object *path = json_object_new_array();

	for (char *rest = callers, *name; (name = strsep(&rest, PATH_MARK));)
		json_object_array_add(path, json_text(rest ? name : row->subject->name));
	return path;
}

static void put_metrics(json_object *target, const struct profile *profile, const struct row *row)
{
	ratios_t ratios = profile->measures.count > 1 ? ratios_of(profile) : (ratios_t){};
	json_object *metrics =
		ratios.count ? put(target, "metrics", json_object_new_object()) : NULL;

	EACH (ratio, ratios)
		put_real(metrics, ratio->key, ratio_value(ratio, row));
	free(ratios.at);
}

static void put_events(json_object *events, const struct profile *profile, const struct row *row)
{
	for (size_t v = 0; v < profile->measures.count; v++) {
		json_object *event = put(events, profile->measures.at[v].name,
					 event_of(&row->values[v], &profile->measures.at[v]));

		if (row->values[v].count < row->values[0].count)
			put(event, "partial", json_object_new_boolean(true));
		if (profile->budget > 0 && !row_has_windows(profile, row))
			put_estimates(event, &row->values[v]);
		put_lower_bounds(event, row, v);
		if (profile->per)
			put_share(put(event, "per_unit", json_object_new_object()), row, v);
	}
}

static json_object *target_of(const struct profile *profile, const struct row *row)
{
	const struct subject *subject = row->subject;
	json_object *target = json_object_new_object(), *part;

	put_text(target, "name", subject->name);
	put_text(target, "object", subject->object);
	put_text(target, "probe", subject->probe);
	put_text(target, "symbol", subject->symbol);
	put_text(target, "file", subject->file);
	put_text(target, "build_id", subject->build_id);
	if (subject->named)
		put(target, "named", json_object_new_boolean(true));
	if (subject->aliases.count)
		put(target, "aliases", json_texts(subject->aliases.at, subject->aliases.count));
	if (subject->tail_calls)
		put_text(target, "tail_calls",
			 subject->tail_calls == TAIL_CALLS_EXCLUDED || row->cut_short ? "excluded"
										      : "included");
	if (profile->tree)
		put(target, "path", row->parent ? path_of(row) : NULL);
	if (profile->splits.count)
		put_labels(target, &profile->splits, &row->labels);
	put(target, "calls", json_object_new_int64(row_calls(row)));
	if (subject->may_be_unrolled || row->joined_late)
		put(target, "calls_are_low", json_object_new_boolean(true));
	if (row->joined_late)
		put(target, "joined_late", json_object_new_boolean(true));
	if (profile->budget > 0 || profile->gap_ns) {
		put(target, "observed", json_object_new_double(row_observed(profile, row)));
		put_real(target, "estimated_calls", row_estimate(profile, row));
		put(target, "estimate_is_low",
		    json_object_new_boolean(row->seen.low && row_observed(profile, row) < 1));
	}
	put_number(target, "measured", row_timed(row));
	if (subject->tail_calls != TAIL_CALLS_EXCLUDED)
		put_number(target, "cut_short", row->cut_short);
	if (profile->minimum)
		put_number(target, "below_min", row->below_min);
	if (row->started_late)
		put_number(target, "started_late", row->started_late);
	put_real(target, "overhead_ns", row_overhead(row));
	part = put(target, "unmeasured", json_object_new_object());
	for (int reason = 0; reason < REASONS; reason++)
		if (row->unmeasured[reason])
			put(part, reason_texts[reason].key,
			    json_object_new_int64(row->unmeasured[reason]));
	if (row_not_timed(row))
		put(part, NOT_TIMED, json_object_new_int64(row_not_timed(row)));
	put_events(put(target, "events", json_object_new_object()), profile, row);
	put_metrics(target, profile, row);
	if (profile->explains && row->explanation)
		put_explanation(target, profile, row);
	part = profile->branches ? put(target, "branches", json_object_new_array()) : NULL;
	EACH (branch, row->branches)
		json_object_array_add(part, branch_of(profile, branch));
	return target;
}

static json_object *targets_of(const struct profile *profile)
{
	json_object *targets = json_object_new_array();

	EACH (row, profile->rows)
		json_object_array_add(targets, target_of(profile, row));
	return targets;
}

static void put_notes(json_object *run, const struct strings *notes)
{
	json_object *texts = put(run, "notes", json_object_new_array()), *lists = NULL;

	EACH (note, *notes) {
		SCOPED_STRINGS parts = note_parts(*note);

		json_object_array_add(texts, json_text(parts.at[0]));
		if (parts.count == 1)
			continue;
		lists = lists ?: put(run, "note_lists", json_object_new_object());
		put(lists, parts.at[0], json_texts(parts.at + 1, parts.count - 1));
	}
}

static void put_origin(json_object *run, const struct provenance *origin)
{
	size_t words = 0;

	put_text(run, "funcstat", origin->version);
	put_text(run, "host", origin->host);
	put_text(run, "kernel", origin->kernel);
	put_text(run, "arch", origin->arch);
	put_text(run, "cpu", origin->cpu);
	while (origin->command && origin->command[words])
		words++;
	if (words)
		put(run, "command", json_texts(origin->command, words));
	if (origin->notes)
		put_notes(run, origin->notes);
}

static void put_expressions(json_object *run, const struct profile *profile)
{
	put_text(run, "where", profile->where);
	put_text(run, "per", profile->per);
	put_text(run, "key", profile->key);
	if (profile->where)
		put_number(run, "filtered_out", profile->left_out[VERDICT_FAILS]);
	if (profile->where || profile->key || profile->left_out[VERDICT_UNDECIDED])
		put_number(run, "undecided", profile->left_out[VERDICT_UNDECIDED]);
	if (profile->unbegun || profile->key)
		put_number(run, "unbegun", profile->unbegun);
}

static void put_disturbances(json_object *run, const struct profile *profile)
{
	const struct workload *workload = &profile->workload;
	struct slowdown slowdown = slowdown_of(workload);

	put_real(run, "slowdown", round(slowdown.factor * 100) / 100);
	if (slowdown.low)
		put(run, "slowdown_is_low", json_object_new_boolean(true));
	if (workload->ns) {
		json_object *object = put(run, "workload", json_object_new_object());

		put_number(object, "ns", workload->ns);
		put_number(object, "measuring_ns", workload->measuring_ns);
		put_number(object, "cpu_wait_ns", workload->cpu_wait_ns);
	}
	if (profile->gap_ns || profile->reattachments) {
		put_number(run, "reattachments", profile->reattachments);
		put_number(run, "gap_ns", profile->gap_ns);
	}
}

/*
 * Nodes are saved with their means rounded, and with no self below 0. Their sums are of those, and
 * so the same when read back.
 */
static struct profile flat_as_saved(const struct profile *tree)
{
	struct profile nodes = profile_like(tree);

	profile_merge(&nodes, tree, KEEP_ALL);
	EACH (node, nodes.rows) {
		node->overhead = isnan(row_overhead(node))
					 ? 0
					 : (uint64_t)row_overhead(node) * node->values[0].count;
		for (struct histogram *values = node->values; values < node->values + MAX_VALUES;
		     values++) {
			values->self = (int64_t)histogram_self(values);
			values->floor = values->count
						? histogram_floor(values) * (int64_t)values->count
						: 0;
		}
	}
	struct profile flat = profile_view(&nodes, KEEP_LABELS);

	profile_free(&nodes);
	return flat;
}

static void put_runs(json_object *sum, const struct profile *profile)
{
	json_object *runs = put(sum, "runs", json_object_new_array());

	EACH (run, profile->runs) {
		json_object *object = json_append(runs);
		struct profile plain = *run;

		plain.explains = false;
		plain.branches = NULL;
		put_number(object, "duration_ns", run->duration_ns);
		put_number(object, "ts_ns", run->started_ns);
		put(object, "targets", targets_of(&plain));
		if (run->sampling)
			put_sampling(object, run, false);
	}
}

void print_json(FILE *file, const struct profile *profile)
{
	json_object *run = json_object_new_object();

	put_number(run, "schema", SCHEMA);
	put_number(run, "duration_ns", profile->duration_ns);
	if (profile->started.tv_sec)
		put_text(run, "start_time", format_date(profile->started, profile->start_ns).text);
	put_number(run, "ts_ns", profile->started_ns + profile->start_ns);
	if (profile->interval)
		put_number(run, "interval", profile->interval);
	put_origin(run, &profile->origin);
	put(run, "raw", json_object_new_boolean(profile->raw));
	json_object *events = put(run, "events", json_object_new_array());

	EACH (measure, profile->measures)
		json_object_array_add(events, json_text(measure->name));
	SCOPED char *by = splits_spell(&profile->splits);

	put_text(run, "by", *by ? by : NULL);
	put_text(run, "min", profile->minimum);
	put_text(run, "slow_from", profile->slow_from);
	put_expressions(run, profile);
	if (profile->budget > 0)
		put(run, "max_overhead", json_object_new_double(profile->budget));
	put_disturbances(run, profile);
	put_text(run, "branches_by", profile->branches);
	if (profile->tree) {
		struct profile flat = flat_as_saved(profile);

		put(run, "targets", targets_of(&flat));
		profile_free(&flat);
	}
	json_object *targets = put(run, profile->tree ? "tree" : "targets", targets_of(profile));

	if (profile->sampling) {
		add_annotations(targets, profile->sampling);
		put_sampling(run, profile, true);
	}
	if (profile->runs.count)
		put_runs(run, profile);
	json_print(file, run, "\n");
}
