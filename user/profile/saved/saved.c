/* Reads saved runs, and merges them into one profile. */
#include "profile/saved/saved.h"

#include <ctype.h>
#include <fnmatch.h>
#include <libiberty/splay-tree.h>
#include <math.h>
#include <string.h>

#include "profile/sampling.h"
#include "profile/saved/documents.h"
#include "profile/saved/fields.h"
#include "support/notes.h"

/* The state while files are read. */
struct loader {
	struct saved *saved;
	struct reading reading;
	splay_tree subjects; /* by object and name */
	const char *cpu;     /* of the first run */
	const char *local;   /* that of this run, if it is another */
};

static const char *keep(struct loader *loader, const char *text)
{
	return text ? *APPEND(loader->saved->texts, xstrdup(text)) : NULL;
}

static const char *text_at(struct loader *loader, json_object *object, const char *key)
{
	return field_text(&loader->reading, object, key);
}

static bool flag_at(struct loader *loader, json_object *object, const char *key)
{
	return json_object_get_boolean(field(&loader->reading, object, key, json_type_boolean));
}

static char *copy_at(struct loader *loader, json_object *object, const char *key)
{
	const char *text = text_at(loader, object, key);

	return text ? xstrdup(text) : NULL;
}

static void add_texts(struct loader *loader, json_object *object, const char *key,
		      struct strings *texts, bool once)
{
	json_object *array = field(&loader->reading, object, key, json_type_array);

	for (size_t i = 0; i < length_of(array); i++) {
		char *text =
			xstrdup(json_object_get_string(json_object_array_get_idx(array, i)) ?: "");

		if (once)
			strings_add_once(texts, text);
		else
			APPEND(*texts, text);
	}
}

static enum tail_calls tail_calls_of(struct loader *loader, json_object *target)
{
	const char *text = text_at(loader, target, "tail_calls");

	if (!text)
		return TAIL_CALLS_NONE;
	return strcmp(text, "excluded") != 0 || json_object_object_get(target, "cut_short")
		       ? TAIL_CALLS_INCLUDED
		       : TAIL_CALLS_EXCLUDED;
}

/* Hosts keep one program in different folders. */
static const struct subject *subject_of(struct loader *loader, json_object *target)
{
	const char *name = text_at(loader, target, "name"),
		   *object = text_at(loader, target, "object") ?: "";
	char *key = concat(lbasename(object), "/", name ?: "", NULL);
	splay_tree_node known = splay_tree_lookup(loader->subjects, (splay_tree_key)key);
	struct subject *subject =
		known ? (struct subject *)known->value : xmalloc(sizeof(*subject));

	if (!name)
		reading_fail(&loader->reading, "a target has no name");
	if (known) {
		free(key);
		if (subject->build_id &&
		    strcmp(subject->build_id, text_at(loader, target, "build_id") ?: "") != 0) {
			if (loader->saved->total.branches)
				reading_fail(&loader->reading,
					     "its branches are of another build of %s", object);
			strings_add_once(&loader->saved->notes,
					 formatted("the runs are of different builds of %s",
						   lbasename(object)));
		}
		return subject;
	}
	*subject = (struct subject){ xstrdup(name ?: ""),
				     xstrdup(object),
				     copy_at(loader, target, "symbol"),
				     copy_at(loader, target, "file"),
				     copy_at(loader, target, "build_id"),
				     keep(loader, text_at(loader, target, "probe") ?: "unknown"),
				     .order = loader->saved->subjects.count,
				     .tail_calls = tail_calls_of(loader, target) };
	subject->named = flag_at(loader, target, "named");
	subject->may_be_unrolled =
		flag_at(loader, target, "calls_are_low") && !flag_at(loader, target, "joined_late");
	subject->flat =
		!strcmp(subject->probe, "libfuncstat") && !json_object_object_get(target, "path");
	add_texts(loader, target, "aliases", &subject->aliases, false);
	splay_tree_insert(loader->subjects, (splay_tree_key)key, (splay_tree_value)subject);
	return *APPEND(loader->saved->subjects, subject);
}

/* A raw event's number means something else on another CPU, so it gets that CPU's name. */
static int measure_of(struct loader *loader, const char *event, const char *unit)
{
	struct profile *total = &loader->saved->total;
	bool raw = !fnmatch("r+([0-9a-fA-Fx])?(:*)", event, FNM_EXTMATCH) || strchr(event, '=');
	SCOPED char *name =
		raw && loader->local ? formatted("%s (%s)", event, loader->local) : xstrdup(event);
	int v = profile_find(total, name);

	if (v < 0 && total->measures.count == MAX_VALUES) {
		reading_fail(&loader->reading, "with its events there are more than %d",
			     MAX_VALUES - 1);
		return 0;
	}
	if (v < 0) {
		v = (int)total->measures.count;
		APPEND(total->measures, { keep(loader, name) });
	}
	struct measure *measure = &total->measures.at[v];

	if (unit && measure->unit && strcmp(unit, measure->unit) != 0)
		reading_fail(&loader->reading, "its %s is in %s, and not in %s", event, unit,
			     measure->unit);
	measure->unit = measure->unit ?: keep(loader, unit);
	return v;
}

static void read_row(struct loader *loader, json_object *target, struct profile *run)
{
	struct reading *reading = &loader->reading;
	json_object *events = field(reading, target, "events", json_type_object);
	struct row *row =
		APPEND(run->rows, { subject_of(loader, target), read_parent(reading, target),
				    read_labels(reading, target, &run->splits) });
	struct json_object_iter event;

	if (!events) {
		reading_fail(reading, "a target has no events");
		return;
	}
	json_object_object_foreachC(events, event)
	{
		int v = measure_of(loader, event.key, text_at(loader, event.val, "unit"));

		loader->saved->total.measures.at[v].per_ns =
			field_real(reading, event.val, "stands_in_per_ns");
		if (!reading->problem)
			read_histogram(reading, event.val, &row->values[v]);
		row->shares[v] = read_share(reading, event.val);
	}
	read_counts(reading, target, row);
	read_branches(reading, target, row);
	row->explanation = read_explanation(reading, target, &loader->saved->total);
	run->explains |= row->explanation != NULL;
	double observed = field(reading, target, "observed", json_type_double)
				  ? field_real(reading, target, "observed")
				  : 1;

	row->seen = (struct observation){
		(uint64_t)fmin(fmax(observed, 0) * (double)run->duration_ns, 0x1p63),
		(double)row_calls(row),
		field_real(reading, target, "estimated_calls") ?: (double)row_calls(row),
		flag_at(loader, target, "estimate_is_low")
	};
}

/* RFC 3339, as a tool that has rewritten the file may give it. No zone is UTC. */
static bool parse_date(const char *text, struct timespec *date)
{
	struct tm parts = {};
	const char *rest = strptime(text, "%FT%T", &parts) ?: strptime(text, "%F %T", &parts);
	long ns = 0;

	if (rest && *rest == '.')
		for (long unit = 100000000; isdigit((unsigned char)*++rest); unit /= 10)
			ns += (*rest - '0') * unit;
	if (rest && *rest)
		rest = strptime(rest, "%z", &parts);
	long zone = parts.tm_gmtoff;

	*date = (struct timespec){ timegm(&parts) - zone, ns };
	return rest && !*rest;
}

static void read_start(struct loader *loader, json_object *document, struct profile *run)
{
	const char *date = text_at(loader, document, "start_time");

	if (date && !parse_date(date, &run->started))
		reading_fail(&loader->reading,
			     "its \"start_time\" is '%s', and no time such as 2026-01-31T12:00:00Z",
			     date);
	run->started_ns = field_count(&loader->reading, document, "ts_ns");
	run->duration_ns = field_count(&loader->reading, document, "duration_ns");
	run->interval = field_count(&loader->reading, document, "interval");
}

static struct profile read_run(struct loader *loader, json_object *document)
{
	struct reading *reading = &loader->reading;
	json_object *tree = field(reading, document, "tree", json_type_array),
		    *events = field(reading, document, "events", json_type_array),
		    *workload = field(reading, document, "workload", json_type_object);
	json_object *rows = tree ?: field(reading, document, "targets", json_type_array);
	const char *cpu = text_at(loader, document, "cpu") ?: "unknown CPU";
	struct profile run = {
		.raw = flag_at(loader, document, "raw"),
		.tree = tree,
		.minimum = keep(loader, text_at(loader, document, "min")),
		.slow_from = keep(loader, text_at(loader, document, "slow_from")),
		.where = keep(loader, text_at(loader, document, "where")),
		.per = keep(loader, text_at(loader, document, "per")),
		.key = keep(loader, text_at(loader, document, "key")),
		.left_out = { field_count(reading, document, "filtered_out"),
			      field_count(reading, document, "undecided") },
		.unbegun = field_count(reading, document, "unbegun"),
		.reattachments = field_count(reading, document, "reattachments"),
		.gap_ns = field_count(reading, document, "gap_ns"),
		.workload = { field_count(reading, workload, "ns"),
			      field_count(reading, workload, "measuring_ns"),
			      field_count(reading, workload, "cpu_wait_ns"),
			      json_object_get_boolean(field(reading, document, "slowdown_is_low",
							    json_type_boolean)) },
		.budget = field_real(reading, document, "max_overhead"),
		.branches = keep(loader, text_at(loader, document, "branches_by")),
	};

	/* Its targets only repeat what is in that. */
	if ((run.sampling = read_sampling(reading, document)))
		rows = NULL;
	if (!run.branches && length_of(rows) &&
	    json_object_object_get(json_object_array_get_idx(rows, 0), "branches"))
		run.branches = "probes";
	loader->cpu = loader->cpu ?: keep(loader, cpu);
	loader->local = strcmp(cpu, loader->cpu) ? cpu : NULL;
	if (!splits_parse(&run.splits, text_at(loader, document, "by") ?: ""))
		run.splits.count = 0;
	read_start(loader, document, &run);
	/* An array keeps its order when the keys of objects are sorted. */
	for (size_t i = 0; i < length_of(events); i++)
		measure_of(loader,
			   json_object_get_string(json_object_array_get_idx(events, i)) ?: "",
			   NULL);
	for (size_t i = 0; i < length_of(rows) && !reading->problem; i++)
		read_row(loader, json_object_array_get_idx(rows, i), &run);
	return run;
}

/* Of several runs, what they all say, or else each of the things that they say. */
static void join(struct loader *loader, const char **known, json_object *document, const char *key)
{
	const char *text = text_at(loader, document, key);
	SCOPED char *list = concat(", ", *known ?: "", ", ", NULL),
		    *item = concat(", ", text ?: "", ", ", NULL);

	if (text && !strstr(list, item))
		*known = *APPEND(loader->saved->texts,
				 *known ? concat(*known, ", ", text, NULL) : xstrdup(text));
}

static void read_notes(struct loader *loader, json_object *document)
{
	json_object *lists = field(&loader->reading, document, "note_lists", json_type_object);
	SCOPED_STRINGS texts = {};

	add_texts(loader, document, "notes", &texts, true);
	EACH (text, texts) {
		SCOPED_STRINGS items = {};

		add_texts(loader, lists, *text, &items, false);
		strings_add_once(&loader->saved->notes, note_with_list(&items, "%s", *text));
	}
}

static void add_part(struct saved *saved, const struct profile *run)
{
	if (saved->parts.count <= MOST_RUNS)
		APPEND(saved->parts, profile_view(run, KEEP_VALUES));
}

/* A run that is a sum lists its parts. */
static void add_parts(struct loader *loader, json_object *document, const struct profile *run)
{
	json_object *parts = field(&loader->reading, document, "runs", json_type_array);

	for (size_t i = 0; i < length_of(parts) && !loader->reading.problem; i++) {
		json_object *object = json_object_array_get_idx(parts, i);
		json_object *rows = field(&loader->reading, object, "targets", json_type_array);
		struct profile part = { .splits = splits_of_values(&run->splits),
					.minimum = run->minimum,
					.per = run->per,
					.budget = run->budget };

		if (run->sampling && !(part.sampling = read_sampling(&loader->reading, object)))
			reading_fail(&loader->reading, "one of its \"runs\" has no profile");
		read_start(loader, object, &part);
		for (size_t j = 0; j < length_of(rows) && !loader->reading.problem; j++)
			read_row(loader, json_object_array_get_idx(rows, j), &part);
		add_part(loader->saved, &part);
		profile_free(&part);
	}
	if (!length_of(parts))
		add_part(loader->saved, run);
}

static void add_total(struct loader *loader, json_object *document, const struct profile *run)
{
	struct saved *saved = loader->saved;
	struct profile *total = &saved->total;

	if (!saved->runs++) {
		*total = (struct profile){ .started = run->started,
					   .started_ns = run->started_ns,
					   .measures = total->measures,
					   .splits = run->splits,
					   .minimum = run->minimum,
					   .slow_from = run->slow_from,
					   .explains = run->explains,
					   .where = run->where,
					   .per = run->per,
					   .key = run->key,
					   .raw = run->raw,
					   .tree = run->tree,
					   .branches = run->branches };
		if (run->sampling)
			total->sampling = sampling_new(run->sampling->event, run->sampling->scope);
		add_texts(loader, document, "command", &saved->command, false);
	}
	if (profiles_differ(run, total))
		reading_fail(&loader->reading, "the runs were not made with the same %s",
			     profiles_differ(run, total));
	if (strcmp(run->per ?: "", total->per ?: "") != 0)
		total->per = NULL;
	if (strcmp(run->branches ?: "", total->branches ?: "") != 0)
		reading_fail(&loader->reading, "the runs do not have branches of one kind");
	if (memcmp(&run->splits, &total->splits, sizeof(run->splits)) != 0)
		total->splits.count = 0;
	total->tree &= run->tree;
	total->explains &= run->explains && !strcmp(run->slow_from ?: "", total->slow_from ?: "");
	total->budget = fmax(total->budget, run->budget);
	join(loader, &total->origin.version, document, "funcstat");
	join(loader, &total->origin.host, document, "host");
	join(loader, &total->origin.kernel, document, "kernel");
	join(loader, &total->origin.arch, document, "arch");
	join(loader, &total->origin.cpu, document, "cpu");
	read_notes(loader, document);
	add_parts(loader, document, run);
	profile_merge(total, run, KEEP_ALL);
}

static int check_kind(const char *path, json_object *document)
{
	json_object *schema = NULL;

	json_object_object_get_ex(document, "schema", &schema);
	if (json_object_get_double(schema) > SCHEMA)
		return fail("%s has schema %s, and this funcstat reads %d. Use a newer one", path,
			    json_object_get_string(schema), SCHEMA);
	if (json_object_get_double(schema) == SCHEMA &&
	    json_object_object_get_ex(document, "targets", NULL))
		return 0;
	if (json_object_object_get(document, "ts_ns") &&
	    !json_object_object_get(document, "targets"))
		return fail("%s is a stream of rows, and no saved run. Save one with stat --json",
			    path);
	return fail("%s is JSON, but no saved run: it lacks \"schema\": 1 or \"targets\"", path);
}

static int read_file(struct loader *loader, const char *path, json_object *documents)
{
	struct saved *saved = loader->saved;
	struct profile rest = {};
	json_object *last = NULL;

	for (size_t i = 0; i < length_of(documents) && !loader->reading.problem; i++) {
		if (check_kind(path, last = json_object_array_get_idx(documents, i))) {
			profile_free(&rest);
			return -1;
		}
		struct profile run = read_run(loader, last);

		if (!run.interval) {
			add_total(loader, last, &run);
			profile_free(&run);
			profile_free(&rest);
			continue;
		}
		if (!rest.interval)
			rest = profile_like(&run);
		profile_merge(&rest, APPEND(saved->intervals, run), KEEP_ALL);
	}
	if (rest.interval) {
		APPEND(saved->notes, formatted("%s has no total, so its run was cut short. This is "
					       "the sum of its intervals",
					       path));
		add_total(loader, last, &rest);
	}
	profile_free(&rest);
	return loader->reading.problem ? fail("cannot use %s: %s", path, loader->reading.problem)
				       : 0;
}

/* Rows index the events of all the files, which are known only now. */
static void finish(struct saved *saved)
{
	EACH (measure, saved->total.measures)
		measure->unit = measure->unit ?: "count";
	APPEND(saved->command, NULL);
	saved->total.origin.command = saved->command.at;
	saved->total.origin.notes = &saved->notes;
	struct profile merged =
		profile_view(&saved->total, (saved->total.splits.count ? KEEP_LABELS : 0) |
						    (saved->total.tree ? KEEP_PARENTS : 0));

	profile_free(&saved->total);
	saved->total = merged;
	struct splits values = splits_of_values(&merged.splits);
	bool alike = saved->parts.count > 1 && saved->parts.count <= MOST_RUNS;

	EACH (part, saved->parts) {
		alike &= !memcmp(&part->splits, &values, sizeof(values));
		EACH (measure, merged.measures)
			APPEND(part->measures, *measure);
	}
	if (alike)
		saved->total.runs = (typeof(merged.runs)){ saved->parts.at, saved->parts.count };
	EACH (interval, saved->intervals) {
		interval->origin = merged.origin;
		EACH (measure, merged.measures)
			APPEND(interval->measures, *measure);
		if (saved->runs > 1)
			continue;
		interval->start_ns = interval->started_ns - merged.started_ns;
		interval->started = merged.started;
		interval->started_ns = merged.started_ns;
	}
}

int saved_read(struct saved *saved, const struct strings *paths)
{
	struct loader loader = { saved,
				 .subjects = splay_tree_new(splay_tree_compare_strings,
							    splay_tree_delete_pointers, NULL) };
	int error = 0;

	*saved = (struct saved){};
	APPEND(saved->total.measures, { "time", "ns" });
	for (size_t i = 0; !error && i < paths->count; i++) {
		json_object *documents = documents_read(paths->at[i]);

		error = documents ? read_file(&loader, paths->at[i], documents) : -1;
		json_object_put(documents);
	}
	if (!error)
		finish(saved);
	splay_tree_delete(loader.subjects);
	free(loader.reading.problem);
	return error;
}

void saved_free(struct saved *saved)
{
	EACH (interval, saved->intervals)
		profile_free(interval);
	EACH (subject, saved->subjects) {
		subject_free(*subject);
		free(*subject);
	}
	profile_free(&saved->total);
	EACH (part, saved->parts)
		profile_free(part);
	free(saved->parts.at);
	free(saved->intervals.at);
	free(saved->subjects.at);
	strings_free(&saved->texts);
	strings_free(&saved->notes);
	strings_free(&saved->command);
}
