/* Reads and checks the fields of saved rows. */
#include "profile/saved/fields.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "buckets.h"
#include "profile/tree.h"

/* So that no sum of them overflows. */
#define MOST_CALLS (1ULL << 48)

void reading_fail(struct reading *reading, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!reading->problem)
		reading->problem = vformatted(format, arguments);
	va_end(arguments);
}

json_object *field(struct reading *reading, json_object *object, const char *key, json_type type)
{
	json_object *value = NULL;

	json_object_object_get_ex(object, key, &value);
	if (!value || json_object_is_type(value, type) ||
	    (type == json_type_double && json_object_is_type(value, json_type_int)))
		return value;
	reading_fail(reading, "its \"%s\" is no %s", key,
		     type == json_type_double ? "number" : json_type_to_name(type));
	return NULL;
}

const char *field_text(struct reading *reading, json_object *object, const char *key)
{
	return json_object_get_string(field(reading, object, key, json_type_string));
}

double field_real(struct reading *reading, json_object *object, const char *key)
{
	double value = json_object_get_double(field(reading, object, key, json_type_double));

	if (fabs(value) <= 0x1p64)
		return value;
	reading_fail(reading, "its \"%s\" is out of range", key);
	return 0;
}

/* jq writes large numbers as 1e+17. */
static uint64_t count_of(struct reading *reading, json_object *number, const char *what)
{
	double value = json_object_get_double(number);

	if (number && ((!json_object_is_type(number, json_type_int) &&
			!json_object_is_type(number, json_type_double)) ||
		       !(value >= 0) || value != floor(value))) {
		reading_fail(reading, "its \"%s\" is no count", what);
		return 0;
	}
	return value >= 0x1p64 ? UINT64_MAX : json_object_get_uint64(number);
}

uint64_t field_count(struct reading *reading, json_object *object, const char *key)
{
	return count_of(reading, field(reading, object, key, json_type_double), key);
}

static int64_t field_signed(struct reading *reading, json_object *object, const char *key)
{
	return (int64_t)fmax(fmin(field_real(reading, object, key), MOST_CALLS),
			     -(double)MOST_CALLS);
}

size_t length_of(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static int compare_buckets(const void *left, const void *right)
{
	return COMPARE(((const struct bucket *)left)->index, ((const struct bucket *)right)->index);
}

static void read_untimed(struct reading *reading, json_object *object, struct histogram *histogram)
{
	struct untimed *untimed = &histogram->untimed;
	const char *self = field_text(reading, object, "self_is") ?: "";

	if (!object)
		return;
	untimed->rest =
		(int64_t)(field_count(reading, object, "count") % MOST_CALLS - untimed->count);
	untimed->sum = field_count(reading, object, "sum");
	/* As a square, it can be beyond the range of the other figures. */
	double variance =
		json_object_get_double(field(reading, object, "variance", json_type_double));

	untimed->variance = (float)fmin(fmax(variance, 0), FLT_MAX);
	histogram->sum += untimed->sum;
	histogram->self = (int64_t)field_count(reading, object, "weighted_self");
	for (int kind = 0; kind <= SELF_UNKNOWN; kind++)
		untimed->self =
			strcmp(self, self_kinds[kind]) ? untimed->self : (enum self_kind)kind;
}

void read_histogram(struct reading *reading, json_object *event, struct histogram *histogram)
{
	json_object *buckets = field(reading, event, "buckets", json_type_array);

	for (size_t i = 0; i < length_of(buckets); i++) {
		json_object *triple = json_object_array_get_idx(buckets, i);

		if (length_of(triple) < 3) {
			reading_fail(reading, "a bucket is not [lowest, highest, calls]");
			return;
		}
		uint32_t index = bucket_of(
			count_of(reading, json_object_array_get_idx(triple, 0), "buckets"));
		uint64_t count =
			count_of(reading, json_object_array_get_idx(triple, 2), "buckets") %
			MOST_CALLS;
		uint64_t untimed = length_of(triple) > 3
					   ? count_of(reading, json_object_array_get_idx(triple, 3),
						      "buckets") %
						     MOST_CALLS
					   : 0;

		if (count + untimed)
			APPEND(histogram->buckets, { index, count + untimed, untimed });
		histogram->count += count + untimed;
		histogram->untimed.count += untimed;
	}
	SORT(histogram->buckets, compare_buckets);
	if (histogram_timed(histogram) != field_count(reading, event, "count") ||
	    histogram->count >= MOST_CALLS)
		reading_fail(reading, "the buckets of an event do not add up to its count");
	histogram->step = field_count(reading, event, "step");
	histogram->sum = field_count(reading, event, "sum");
	histogram->self = (int64_t)(json_object_object_get_ex(event, "self", NULL)
					    ? field_count(reading, event, "self")
					    : histogram->sum);
	histogram->floor =
		(int64_t)((uint64_t)field_signed(reading, event, "floor") * histogram->count);
	histogram->min = field_count(reading, event, "min");
	histogram->max = field_count(reading, event, "max");
	histogram->noise = field_count(reading, event, "noise_below");
	read_untimed(reading, field(reading, event, "untimed", json_type_object), histogram);
	histogram_confine(histogram);
}

void read_counts(struct reading *reading, json_object *target, struct row *row)
{
	json_object *unmeasured = field(reading, target, "unmeasured", json_type_object);

	for (int reason = 0; reason < REASONS; reason++)
		row->unmeasured[reason] =
			field_signed(reading, unmeasured, reason_texts[reason].key);
	row->cut_short = field_count(reading, target, "cut_short");
	row->below_min = field_count(reading, target, "below_min");
	row->joined_late = json_object_get_boolean(json_object_object_get(target, "joined_late"));
	row->started_late = field_count(reading, target, "started_late");
	row->overhead = field_count(reading, target, "overhead_ns") * row->values[0].count;
	if (row_calls(row) != field_signed(reading, target, "calls"))
		reading_fail(reading, "the calls of %s are not the sum of those measured and not",
			     row->subject->name);
}

static void read_branch(struct reading *reading, json_object *object, struct row *row)
{
	json_object *goals = field(reading, object, "destinations", json_type_object);
	const char *kind = field_text(reading, object, "kind") ?: "";
	struct json_object_iter goal;
	struct branch branch = {
		.offset = field_signed(reading, object, "offset"),
		.to = field_signed(reading, object, "to"),
		.file = (char *)field_text(reading, object, "file"),
		.source = (char *)field_text(reading, object, "source"),
		.line = (int)(field_count(reading, object, "line") % INT32_MAX),
		.unseen = !field(reading, object, "taken", json_type_double),
		.lacks_predictions = !field(reading, object, "mispredicted", json_type_double),
		.taken = field_count(reading, object, "taken"),
		.not_taken = field_count(reading, object, "not_taken"),
		.changes = field_count(reading, object, "changes"),
		.mispredicted = field_count(reading, object, "mispredicted"),
	};

	for (int i = 0; i < BRANCH_KINDS; i++)
		if (!strcmp(kind, branch_kinds[i]))
			branch.kind = i;
	if (goals) {
		json_object_object_foreachC(goals, goal)
		{
			APPEND(branch.goals,
			       { goal.key, count_of(reading, goal.val, "destinations") });
		}
	}
	branches_merge(&row->branches, &(branches_t){ &branch, 1, 1 });
	free(branch.goals.at);
}

void read_branches(struct reading *reading, json_object *target, struct row *row)
{
	json_object *branches = field(reading, target, "branches", json_type_array);

	for (size_t i = 0; i < length_of(branches); i++)
		read_branch(reading, json_object_array_get_idx(branches, i), row);
}

char *read_parent(struct reading *reading, json_object *target)
{
	json_object *path = field(reading, target, "path", json_type_array);
	char *parent = path ? xstrdup("") : NULL;

	for (size_t i = 0; i + 1 < length_of(path); i++) {
		SCOPED char *above = parent;

		parent = tree_path(above, json_object_get_string(json_object_array_get_idx(path, i))
						  ?: "");
	}
	return parent;
}

struct label read_value(json_object *value)
{
	double number = json_object_get_double(value);

	if (json_object_is_type(value, json_type_int) ||
	    json_object_is_type(value, json_type_double))
		return label_of_number(number < 0 ? (uint64_t)json_object_get_int64(value)
						  : json_object_get_uint64(value),
				       number < 0);
	return label_of_text(value ? xstrdup(json_object_get_string(value)) : NULL);
}

labels_t read_labels(struct reading *reading, json_object *target, const struct splits *splits)
{
	json_object *values = field(reading, target, "labels", json_type_object);
	uint32_t pid = field_count(reading, target, "pid");
	labels_t labels = {};

	EACH (kind, *splits) {
		const char *name = splits->names[kind - splits->at];

		if (*kind == SPLIT_VALUE ? !values : !json_object_object_get(target, name)) {
			labels_free(&labels);
			break;
		}
		if (*kind == SPLIT_VALUE)
			APPEND(labels, read_value(json_object_object_get(values, name)));
		else if (*kind == SPLIT_CPU)
			APPEND(labels, label_of_cpu(field_count(reading, target, "cpu")));
		else
			APPEND(labels, { *kind, xstrdup(field_text(reading, target, name) ?: ""),
					 *kind == SPLIT_THREAD ? field_count(reading, target, "tid")
					 : *kind == SPLIT_PROCESS ? pid
								  : 0,
					 *kind == SPLIT_COMM ? 0 : pid });
	}
	return labels;
}

struct share read_share(struct reading *reading, json_object *event)
{
	json_object *share = field(reading, event, "per_unit", json_type_object);

	return (struct share){ field_count(reading, share, "sum"),
			       field_count(reading, share, "units"),
			       field_count(reading, share, "calls") };
}
