/* Prometheus's text format. */
#include <ctype.h>
#include <inttypes.h>

#include "support/text.h"
#include "view/data/data.h"
#include "view/text/text.h"

/* The same bounds in every run: just below each power of two, and halfway between. */
enum {
	FIRST_TIME_OCTAVE = 6,
	LAST_OCTAVE = 36
};

static const struct family {
	const char *name, *help;
} families[] = {
	{ "funcstat_call_duration_seconds", "Wall time of each measured call." },
	{ "funcstat_call_event_seconds",
	  "An event that is a time, for each call in which it was read." },
	{ "funcstat_call_events", "An event's count, for each call in which it was read." },
};

/* A name that has the text of an escape must not meet the name that has that byte. */
static void print_label(FILE *file, const char *before, const char *value)
{
	SCOPED char *distinct = xcalloc(strlen("\\x5c") * strlen(value) + 1, 1);
	char *end = distinct;

	for (const char *c = value; *c; c++)
		end = starts_with(c, "\\x") ? stpcpy(end, "\\x5c") : mempcpy(end, c, 1);
	SCOPED char *safe = text_for_terminal(distinct);

	fprintf(file, "%s=\"", before);
	for (const char *c = safe; *c; c++)
		fprintf(file, strchr("\\\"", *c) ? "\\%c" : "%c", *c);
	fputc('"', file);
}

/* "log2(count)" becomes "log2_count". */
static char *plain_name(const char *expression)
{
	char *name = xcalloc(strlen(expression) + 1, 1), *end = name;

	for (const char *c = expression; *c; c++) {
		if (!isalnum((unsigned char)*c) || !isascii(*c))
			continue;
		if (end > name && !isalnum((unsigned char)c[-1]))
			*end++ = '_';
		*end++ = *c;
	}
	return name;
}

/* One that would not do, or is taken, goes by its place: "key2". */
static char *label_name(const struct splits *splits, size_t index)
{
	static const char *const taken[] = { "",	 "[0-9]*", "function", "object", "event",
					     "reason",	 "le",	   "quantile", "job",	 "instance",
					     "key[1-8]", "figure", NULL };
	SCOPED char *name = plain_name(splits->names[index]);
	bool fits = !is_listed(name, taken);

	for (size_t i = 0; splits->at[index] == SPLIT_VALUE && i < splits->count; i++) {
		SCOPED char *other = plain_name(splits->names[i]);

		fits &= i == index || strcmp(name, other) != 0;
	}
	return fits ? concat(",", name, NULL) : formatted(",key%zu", index + 1);
}

/* Leaves the labels open. */
static void begin_sample(FILE *file, const char *name, const char *suffix,
			 const struct profile *profile, const struct row *row, const char *event)
{
	fprintf(file, "%s%s", name, suffix);
	print_label(file, "{function", row->subject->name);
	print_label(file, ",object", row->subject->object);
	EACH (label, row->labels) {
		SCOPED char *key = label_name(&profile->splits, label - row->labels.at),
			    *text = label_spell(label);

		/* After "cpu ". */
		print_label(file, key, label->kind == SPLIT_CPU ? strchr(text, ' ') + 1 : text);
	}
	if (event)
		print_label(file, ",event", event);
}

static void begin_family(FILE *file, const char *name, const char *type, const char *help)
{
	fprintf(file, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_buckets(FILE *file, const struct family *family, const struct profile *profile,
			  const struct row *row, const char *event, const struct histogram *values)
{
	bool time = family < &families[2];
	double unit = time ? 1e9 : 1;

	for (int half = time ? 2 * FIRST_TIME_OCTAVE : 0; half <= 2 * LAST_OCTAVE; half++) {
		uint64_t bound = ((2ULL + half % 2) << half / 2) / 2 - 1;

		if (half == 1)
			continue;
		begin_sample(file, family->name, "_bucket", profile, row, event);
		fprintf(file, ",le=\"%.12g\"} %" PRIu64 "\n", (double)bound / unit,
			histogram_between(values, 0, bound));
	}
	begin_sample(file, family->name, "_bucket", profile, row, event);
	fprintf(file, ",le=\"+Inf\"} %" PRIu64 "\n", values->count);
	begin_sample(file, family->name, "_sum", profile, row, event);
	fprintf(file, "} %.17g\n", (double)values->sum / unit);
	begin_sample(file, family->name, "_count", profile, row, event);
	fprintf(file, "} %" PRIu64 "\n", values->count);
}

static void print_family(FILE *file, const struct profile *profile, const struct family *family)
{
	bool begun = false;

	for (size_t v = 0; v < profile->measures.count; v++) {
		const struct measure *measure = &profile->measures.at[v];

		if (family != &families[!v ? 0 : strcmp(measure->unit, "ns") ? 2 : 1])
			continue;
		if (!begun)
			begin_family(file, family->name, "histogram", family->help);
		begun = true;
		EACH (row, profile->rows)
			if (is_worth_showing(profile, row))
				print_buckets(file, family, profile, row, v ? measure->name : NULL,
					      &row->values[v]);
	}
}

static void print_lower_bounds(FILE *file, const struct profile *profile)
{
	static const enum statistic figures[] = { MEAN, P50, P90, P99 };

	begin_family(
		file, "funcstat_lower_bound", "gauge",
		"1 if calls that were cut off or cut short can have made this figure too low.");
	EACH (row, profile->rows) {
		for (size_t i = 0; i < ARRAY_SIZE(figures) && row->values[0].count; i++) {
			begin_sample(file, "funcstat_lower_bound", "", profile, row, NULL);
			fprintf(file, ",figure=\"%s\"} %d\n", statistic_names[figures[i]],
				row_is_lower_bound(row, 0, figures[i]));
		}
	}
}

static void print_unmeasured(FILE *file, const struct profile *profile)
{
	begin_family(file, "funcstat_unmeasured_calls_total", "counter",
		     "Calls that have no values, by reason.");
	EACH (row, profile->rows) {
		for (int reason = 0; reason < REASONS && is_worth_showing(profile, row); reason++) {
			if (reason == REASON_IN_FLIGHT)
				continue;
			begin_sample(file, "funcstat_unmeasured_calls_total", "", profile, row,
				     NULL);
			fprintf(file, ",reason=\"%s\"} %" PRId64 "\n", reason_texts[reason].key,
				row->unmeasured[reason] +
					(reason == REASON_UNWOUND ? (int64_t)row->resumed : 0));
		}
		if (profile->budget <= 0 || row_has_windows(profile, row))
			continue;
		begin_sample(file, "funcstat_unmeasured_calls_total", "", profile, row, NULL);
		fprintf(file, ",reason=\"" NOT_TIMED "\"} %" PRId64 "\n", row_not_timed(row));
	}
}

void print_metrics(FILE *file, const struct profile *profile)
{
	begin_family(file, "funcstat_calls_total", "counter",
		     "Calls that have ended, measured or not.");
	EACH (row, profile->rows) {
		begin_sample(file, "funcstat_calls_total", "", profile, row, NULL);
		fprintf(file, "} %" PRId64 "\n", row_calls(row));
	}
	print_unmeasured(file, profile);
	begin_family(file, "funcstat_resumed_calls_total", "counter",
		     "Calls that were counted as unwound, and then returned on another fiber.");
	EACH (row, profile->rows) {
		if (!row->resumed)
			continue;
		begin_sample(file, "funcstat_resumed_calls_total", "", profile, row, NULL);
		fprintf(file, "} %" PRIu64 "\n", row->resumed);
	}
	begin_family(file, "funcstat_cut_short_calls_total", "counter",
		     "Measured calls that ended early, at a tail call that could not be followed.");
	EACH (row, profile->rows) {
		if (!row->subject->tail_calls)
			continue;
		begin_sample(file, "funcstat_cut_short_calls_total", "", profile, row, NULL);
		fprintf(file, "} %" PRIu64 "\n", row->cut_short);
	}
	begin_family(file, "funcstat_observed_seconds_total", "counter",
		     "Time for which the probes have been on.");
	EACH (row, profile->rows) {
		begin_sample(file, "funcstat_observed_seconds_total", "", profile, row, NULL);
		fprintf(file, "} %.9f\n",
			(double)(row_has_windows(profile, row)
					 ? row->seen.ns
					 : profile->duration_ns - profile->gap_ns) /
				1e9);
	}
	begin_family(file, "funcstat_reattachments_total", "counter",
		     "Times that a measured file or cgroup was replaced, and was followed.");
	fprintf(file, "funcstat_reattachments_total %" PRIu64 "\n", profile->reattachments);
	print_lower_bounds(file, profile);
	if (profile->where || profile->key) {
		begin_family(file, "funcstat_undecided_calls_total", "counter",
			     "Calls that are left out, as a value of --where or --key could not be "
			     "read.");
		fprintf(file, "funcstat_undecided_calls_total %" PRIu64 "\n",
			profile->left_out[VERDICT_UNDECIDED]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		print_family(file, profile, &families[i]);
}
