/* What stands above and below the figures of a text report. */
#include "view/text/text.h"

#include <libiberty/hashtab.h>
#include <string.h>

#include "profile/tree.h"
#include "support/text.h"
#include "view/short_names.h"

enum {
	MOST_NAMED = 3,
	WIDEST_LIST = 26,
	MOST_UNCALLED = 8
};

bool has_several_objects(const struct profile *profile)
{
	EACH (row, profile->rows)
		if (strcmp(row->subject->object, profile->rows.at[0].subject->object) != 0)
			return true;
	return false;
}

bool is_worth_showing(const struct profile *profile, const struct row *row)
{
	return !row_is_empty(row) || row->parent || profile->rows.count <= MOST_UNCALLED;
}

char *text_of(const struct profile *profile,
	      void (*print)(FILE *, const struct profile *, const struct style *), int width)
{
	char *text = NULL;
	size_t size;
	FILE *memory = open_memstream(&text, &size);

	print(memory, profile, &(struct style){ width });
	fclose(memory);
	return text;
}

void print_heading(FILE *file, const struct profile *profile, const struct style *style)
{
	struct figure duration = format_value((double)profile->duration_ns, "ns");
	SCOPED_STRINGS objects = {};

	EACH (row, profile->rows)
		strings_add_once(&objects, xstrdup(row->subject->object));
	SCOPED char *list = text_join(&objects, MOST_NAMED);
	SCOPED char *runs =
		profile->runs.count ? formatted(" in %zu runs", profile->runs.count) : xstrdup("");

	fprintf(file, "\n%s", paint(style, BOLD));
	if (profile->interval)
		print_wrapped(
			file, style->width, 2, "%s  %.3fs to %.3fs",
			format_date(profile->started, profile->start_ns + profile->duration_ns)
				.text,
			(double)profile->start_ns / 1e9,
			(double)(profile->start_ns + profile->duration_ns) / 1e9);
	else
		print_wrapped(file, style->width, 2, "%s%s for %s%s", list,
			      *list ? ", measured" : "Measured", duration.text, runs);
	fputs(paint(style, PLAIN), file);
}

/* What a footnote is about: how many calls, and of which functions. */
struct mention {
	struct strings names;
	htab_t named; /* the same, or NULL */
	int64_t calls;
};

static void mention(struct mention *about, const struct row *row, int64_t calls)
{
	about->calls += calls;
	if (!calls)
		return;
	about->named = about->named ?: htab_create(1, htab_hash_string, htab_eq_string, NULL);
	void **known = htab_find_slot(about->named, row->subject->name, INSERT);

	*known = *known ?: *APPEND(about->names, xstrdup(row->subject->name));
}

static void print_mention(FILE *file, const struct style *style, struct mention *about,
			  const char *what)
{
	SCOPED char *list = text_join(&about->names, MOST_NAMED);
	SCOPED char *names = text_width(list) <= WIDEST_LIST ? xstrdup(list)
			     : about->names.count == 1
				     ? name_shorten(list, NULL, WIDEST_LIST)
				     : formatted("%zu functions", about->names.count);

	if (about->calls) {
		fputs(paint(style, YELLOW), file);
		print_wrapped(file, style->width, 2, "! %s call%s of %s %s.",
			      format_count(about->calls).text, plural(about->calls), names, what);
		fputs(paint(style, PLAIN), file);
	}
	if (about->named)
		htab_delete(about->named);
	strings_free(&about->names);
}

static void print_partial(FILE *file, const struct profile *profile, const struct style *style)
{
	struct mention cut = {}, late = {}, unrolled = {};
	bool hooks = false;

	EACH (row, profile->rows) {
		hooks |= !strcmp(row->subject->probe, "hook");
		mention(&cut, row, (int64_t)row->cut_short);
		mention(&late, row, (int64_t)row->started_late);
		mention(&unrolled, row, row->subject->may_be_unrolled ? row_calls(row) : 0);
	}
	print_mention(file, style, &unrolled,
		      "counted where it is inlined in a loop. If that was unrolled, one pass is "
		      "several calls, so > marks the count as a lower bound");
	print_mention(
		file, style, &cut,
		hooks ? "cut short at a tail call to a place with no hook (> marks lower bounds). "
			"Measure the caller, or that function too"
		      : "cut short at a tail call that was not followed (> marks lower bounds). "
			"Measure the caller, or use --hook or --return uretprobe");
	print_mention(file, style, &late,
		      "measured without a string instruction that cannot be probed, so > marks "
		      "lower bounds. Measure the caller");
}

static void print_unread(FILE *file, const struct profile *profile, const struct style *style)
{
	uint64_t undecided = profile->left_out[VERDICT_UNDECIDED];
	struct mention nulls = {}, unitless = {};

	EACH (row, profile->rows) {
		bool null = false;

		EACH (label, row->labels)
			null |= label->form == FORM_NULL && !tree_depth(row);
		mention(&nulls, row, null ? row_calls(row) : 0);
		mention(&unitless, row,
			profile->per && !tree_depth(row)
				? (int64_t)(row->values[0].count - row->shares[0].calls)
				: 0);
	}
	print_mention(file, style, &nulls,
		      "under null, as a value could not be read or the call had no result");
	print_mention(
		file, style, &unitless,
		"left out of the figures per unit, as the unit was negative or could not be read");
	if (!undecided)
		return;
	fputs(paint(style, YELLOW), file);
	print_wrapped(file, style->width, 2,
		      "! %s call%s left out, as a value of %s could not be read.",
		      format_count((int64_t)undecided).text, plural((int64_t)undecided),
		      !profile->key    ? "--where"
		      : profile->where ? "--where or --key"
				       : "--key");
	fputs(paint(style, PLAIN), file);
}

void print_losses(FILE *file, const struct profile *profile, const struct style *style)
{
	print_unread(file, profile, style);
	print_partial(file, profile, style);
	for (int reason = 0; reason < REASONS; reason++) {
		SCOPED char *what = formatted("not measured, %s (%s)", reason_texts[reason].key,
					      reason_texts[reason].explanation);
		struct mention about = {};

		EACH (row, profile->rows)
			mention(&about, row, row->unmeasured[reason]);
		print_mention(file, style, &about, what);
	}
	for (size_t v = 1; v < profile->measures.count; v++) {
		SCOPED char *what =
			formatted("without %s: the counter was not there or stopped, a switch went "
				  "unseen, or the thread ran another goroutine or fiber. ? marks "
				  "figures of the others alone",
				  profile->measures.at[v].name);
		struct mention about = {};

		EACH (row, profile->rows)
			mention(&about, row,
				(int64_t)(row->values[0].count - row->values[v].count));
		print_mention(file, style, &about, what);
	}
}

void print_estimates(FILE *file, const struct profile *profile, const struct style *style)
{
	if (profile->gap_ns) {
		fputs(paint(style, YELLOW), file);
		print_wrapped(
			file, style->width, 2,
			"! Calls may have gone unseen for %s, as a file or cgroup was replaced.",
			format_value((double)profile->gap_ns, "ns").text);
		fputs(paint(style, PLAIN), file);
	}
	EACH (row, profile->rows) {
		if (!row_has_windows(profile, row) || row_observed(profile, row) >= 1 ||
		    (row->labels.count && row_is_empty(row)))
			continue;
		SCOPED char *title = row_title(profile, row, false);

		fputs(paint(style, YELLOW), file);
		print_wrapped(file, style->width, 2,
			      "! %s was observed for %s of the time, and the figures are of that. "
			      "Estimate for all of it: %s%s calls%s.",
			      title, format_ratio(100 * row_observed(profile, row), true).text,
			      row->seen.low ? "at least " : "",
			      format_value(row_estimate(profile, row), "").text,
			      row->seen.low
				      ? ", as the probes slowed the program while they were on"
				      : "");
		fputs(paint(style, PLAIN), file);
	}
}

static void print_probes(FILE *file, const struct profile *profile, const struct style *style)
{
	SCOPED_STRINGS kinds = {};
	SCOPED_STRINGS ended_early = {};
	struct row all = {};

	EACH (row, profile->rows) {
		strings_add_once(&kinds, xstrdup(row->subject->probe));
		if (row->subject->tail_calls == TAIL_CALLS_EXCLUDED && row->values[0].count)
			strings_add_once(&ended_early, xstrdup(row->subject->name));
		all.values[0].count += row->values[0].count;
		all.overhead += row->overhead;
	}
	SCOPED char *list = text_join(&kinds, kinds.count);
	SCOPED char *names = text_join(&ended_early, MOST_NAMED);
	SCOPED char *cost = all.overhead ? formatted(" They made a call %s longer.",
						     format_value(row_overhead(&all), "ns").text)
					 : xstrdup("");

	SCOPED char *way = !strcmp(list, "hook")    ? xstrdup("By hooks")
			   : !strcmp(list, "agent") ? xstrdup("By an agent's marks")
						    : concat("Probes: ", list, NULL);

	print_wrapped(file, style->width, 2, "%s.%s The figures %s their cost.", way, cost,
		      profile->raw ? "include" : "leave out");
	if (ended_early.count)
		print_wrapped(file, style->width, 2,
			      "When this run was saved, a tail call ended the calls of %s.", names);
}

static void print_weighting(FILE *file, const struct profile *profile, const struct style *style)
{
	uint64_t timed = 0, others = 0;
	bool lacks_self = false;

	EACH (row, profile->rows) {
		timed += row_timed(row);
		others += row_not_timed(row);
		lacks_self |= row->values[0].untimed.self == SELF_UNKNOWN;
	}
	if (others)
		print_wrapped(
			file, style->width, 2,
			"All calls were counted, and %s of %s were timed. Those stand for the "
			"others, so a total is an estimate, and its error is given at 95%%.%s",
			format_count((int64_t)timed).text,
			format_count((int64_t)(timed + others)).text,
			lacks_self ? " For self times, add --tree." : "");
}

static void print_below(FILE *file, const struct profile *profile, const struct style *style)
{
	int64_t below = 0;

	EACH (row, profile->rows)
		below += (int64_t)row->below_min;
	print_wrapped(file, style->width, 2, "Left out: %s call%s below --min %s.",
		      format_count(below).text, plural(below), profile->minimum);
}

static void print_expressions(FILE *file, const struct profile *profile, const struct style *style)
{
	int64_t failed = (int64_t)profile->left_out[VERDICT_FAILS];
	SCOPED char *keys = splits_spell(&profile->splits);

	if (profile->where)
		print_wrapped(file, style->width, 2,
			      "Left out: %s call%s for which %s did not hold.",
			      format_count(failed).text, plural(failed), profile->where);
	if (splits_have(&profile->splits, SPLIT_VALUE))
		print_wrapped(file, style->width, 2, "Rows are by %s.", keys);
	if (profile->per)
		print_wrapped(file, style->width, 2,
			      "Per unit is an event's total over the total of %s.", profile->per);
}

/* Its lines are continued as in a shell, so that it can be pasted. */
static void print_advice(FILE *file, const struct strings *words, const struct style *style)
{
	int column = fprintf(file, "Hooks cost far less:");

	EACH (word, *words) {
		SCOPED char *safe = text_for_terminal(*word);

		if (column + text_width(safe) + (int)strlen("  \\") > style->width)
			column = fprintf(file, " \\\n ") - (int)strlen(" \\\n");
		fprintf(file, " %s", safe);
		column += 1 + text_width(safe);
	}
	fputc('\n', file);
}

static void print_noise(FILE *file, const struct profile *profile, const struct style *style)
{
	bool noise = false;

	EACH (row, profile->rows)
		for (size_t v = 0; v < profile->measures.count; v++)
			noise |= histogram_is_noise(&row->values[v]) ||
				 histogram_is_unsure(&row->values[v], SELF);
	if (noise && !profile->branches)
		print_wrapped(file, style->width, 2,
			      "~ marks a figure within the noise of the cost of measuring: it can "
			      "be far off.%s",
			      profile->advice
				      ? ""
				      : " Measure fewer functions at once, or a longer one.");
	if (profile->advice && (noise || profile->distorted))
		print_advice(file, profile->advice, style);
}

void print_footnotes(FILE *file, const struct profile *profile, const struct style *style)
{
	size_t hidden = 0;

	fputs(profile->interval ? "" : "\n", file);
	print_losses(file, profile, style);
	print_estimates(file, profile, style);
	if (profile->interval)
		return;
	fputs(paint(style, DIM), file);
	EACH (row, profile->rows)
		hidden += !is_worth_showing(profile, row);
	if (profile->minimum)
		print_below(file, profile, style);
	print_expressions(file, profile, style);
	print_weighting(file, profile, style);
	print_noise(file, profile, style);
	if (cpu_wait_is_notable(&profile->workload))
		print_wrapped(
			file, style->width, 2,
			"The machine was busy: the target's threads waited %s for a CPU, which "
			"is in the times.",
			format_value((double)profile->workload.cpu_wait_ns, "ns").text);
	if (hidden)
		fprintf(file, "%s function%s not called.\n", format_count((int64_t)hidden).text,
			hidden == 1 ? " was" : "s were");
	print_probes(file, profile, style);
	fputs(paint(style, PLAIN), file);
}
