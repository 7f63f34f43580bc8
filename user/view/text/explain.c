/* The text of explain. */
#include "view/text/explain.h"

#include <math.h>
#include <sys/param.h>

#include "profile/explain/finding.h"
#include "profile/ratios.h"
#include "support/text.h"
#include "view/short_names.h"
#include "view/text/text.h"

enum {
	MOST_STACKS = 5,
	MOST_FRAMES = 12,
	MOST_KERNEL_FRAMES = 5,
	WIDEST_FRAME = 48,
	STACK_INDENT = 20
};

static const char *const state_phrases[STATES] = { "running", "waiting for a CPU", "blocked" };

static struct figure format_share(double share)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), share >= 0.0095 ? "%.0f%%" : "%.1g%%",
		 100 * share);
	return figure;
}

static char *name_slow_calls(const struct profile *profile, const struct explanation *explanation)
{
	int64_t calls = (int64_t)explanation->groups[SLOW].sums.calls;
	struct figure share = format_share(
		(double)calls / ((double)calls + (double)explanation->groups[TYPICAL].sums.calls));

	return formatted("The slowest %s (%s call%s, %s %s)", share.text, format_count(calls).text,
			 plural(calls), profile->slow_from ? "from" : "over",
			 profile->slow_from
				 ?: format_value((double)explanation->threshold, "ns").text);
}

static char *name_cause(const struct finding *finding)
{
	SCOPED char *function = name_shorten(finding->function ?: "", NULL, WIDEST_FRAME),
		    *caller = name_shorten(finding->caller ?: "", NULL, WIDEST_FRAME);

	return concat(state_phrases[finding->state], *function ? " in " : "", function,
		      *caller ? ", called from " : "", caller,
		      finding->kernel ? ", mostly in the kernel for " : "", finding->kernel ?: "",
		      !finding->other		  ? ""
		      : finding->state == WAITING ? ", most often behind "
						  : ", until woken by ",
		      finding->other, NULL);
}

/* A sentence and a space, or "". */
static char *name_other_side(const struct finding *finding)
{
	SCOPED char *releaser = name_shorten(finding->releaser ?: "", NULL, WIDEST_FRAME);
	const char *article = starts_with(finding->lock ?: "", "0x") ? "the futex at " : "";

	if (!finding->lock)
		return *releaser ? formatted("The waker was in %s. ", releaser) : xstrdup("");
	if (!*releaser)
		return formatted("Blocked on %s%s. ", article, finding->lock);
	return formatted("Blocked on %s%s, which %s %s. ", article, finding->lock, releaser,
			 finding->signalled ? "signalled" : "released");
}

static char *contrast(const struct finding *finding, double slow_mean, double typical_mean)
{
	double typical = finding->shares[TYPICAL] * typical_mean;

	if (typical >= 0.5)
		return formatted("That is %s a call, and a typical call spends %s.",
				 format_value(finding->shares[SLOW] * slow_mean, "ns").text,
				 format_value(typical, "ns").text);
	if (finding->state == RUNNING)
		return formatted("No typical call was seen there, and one takes %s in all.",
				 format_value(typical_mean, "ns").text);
	return xstrdup("A typical call spends none.");
}

char *explanation_sentence(const struct profile *profile, const struct row *row)
{
	const struct explanation *explanation = row->explanation;
	const struct group *slow = &explanation->groups[SLOW],
			   *typical = &explanation->groups[TYPICAL];

	if (!slow->sums.calls)
		return typical->sums.calls
			       ? formatted("No call reached --min %s. The slowest took %s.",
					   profile->slow_from ?: "",
					   format_statistic(row, 0, MAXIMUM, "ns").text)
			       : xstrdup("No call was measured.");
	struct finding finding = explanation_finding(explanation);
	SCOPED char *calls = name_slow_calls(profile, explanation), *cause = name_cause(&finding);
	double slow_mean = group_mean(slow, slow->sums.events[0]),
	       typical_mean = group_mean(typical, typical->sums.events[0]);

	if (typical->sums.calls && (slow_mean < 1.2 * typical_mean ||
				    slow_mean - typical_mean < (double)row->values[0].noise))
		return formatted("%s take %s, and a typical call %s. That is too close to have a "
				 "cause that can be told.",
				 calls, format_value(slow_mean, "ns").text,
				 format_value(typical_mean, "ns").text);
	SCOPED char *rest = typical->sums.calls ? contrast(&finding, slow_mean, typical_mean)
						: xstrdup("There were no other calls.");

	SCOPED char *other_side = name_other_side(&finding),
		    *all = formatted("%s spend %s of their time %s. %s %s", calls,
				     format_share(finding.shares[SLOW]).text, cause, rest,
				     other_side);

	return xstrndup(all, strlen(all) - strlen(" "));
}

static void print_title(FILE *file, const struct style *style, const char *title)
{
	fprintf(file, "\n%s%s%s\n", paint(style, CYAN), title, paint(style, PLAIN));
}

static void print_frames(FILE *file, const struct style *style, const char *heading,
			 char *const *frames, size_t count, size_t most)
{
	SCOPED char *text = xstrdup(heading);

	for (size_t i = 0; i < MIN(count, most); i++) {
		SCOPED char *name = name_shorten(frames[i], NULL, WIDEST_FRAME);

		text = reconcat(text, text, i ? " < " : "", name, NULL);
	}
	if (count)
		print_wrapped(file, style->width, STACK_INDENT + 2, "%*s%s%s", STACK_INDENT, "",
			      text, count > most ? " < ..." : "");
}

/* Its frames in the kernel only do the waking, unless it has no others. */
static void print_waker(FILE *file, const struct style *style, const struct named_stack *waker)
{
	size_t first = waker->kernel < waker->frames.count ? waker->kernel : 0;

	print_frames(file, style, "waker: ", waker->frames.at + first, waker->frames.count - first,
		     MOST_FRAMES);
}

static void print_stacks(FILE *file, const struct explanation *explanation,
			 const struct style *style)
{
	differences_t differences = explanation_differences(explanation);

	if (differences.count)
		print_title(
			file, style,
			"     slow  typical  the stacks that differ most, by their time in a call");
	for (size_t i = 0; i < MIN(differences.count, MOST_STACKS); i++) {
		const struct difference *one = &differences.at[i];
		const struct stack_time *stack = one->stack;
		char *const *frames = stack->stack.frames.at;
		size_t kernel = stack->stack.kernel, scheduler = 0;

		if (one->ns[SLOW] < differences.at[0].ns[SLOW] / 100)
			continue;
		while (scheduler + 1 < kernel && strstr(frames[scheduler], "schedule"))
			scheduler++;
		print_wrapped(
			file, style->width, STACK_INDENT, "  %7s %8s  %s%s%s%s%s",
			format_value(one->ns[SLOW], "ns").text,
			format_value(explanation->groups[TYPICAL].sums.calls ? one->ns[TYPICAL]
									     : NAN,
				     "ns")
				.text,
			state_phrases[stack->state], stack->lock ? " on " : "", stack->lock ?: "",
			!stack->other		  ? ""
			: stack->state == WAITING ? ", behind "
						  : ", woken by ",
			stack->other ?: "");
		if (stack->state != WAITING)
			print_frames(file, style, "", frames + kernel,
				     stack->stack.frames.count - kernel, MOST_FRAMES);
		print_frames(file, style, "kernel: ", frames + scheduler, kernel - scheduler,
			     MOST_KERNEL_FRAMES);
		print_waker(file, style, &stack->waker);
	}
	free(differences.at);
}

static void print_pair(FILE *file, const char *name, struct figure slow, struct figure typical)
{
	SCOPED char *safe = text_for_terminal(name);

	fprintf(file, "  %7s %8s  %s\n", slow.text, typical.text, safe);
}

/* A row with only the group's sums. */
static struct row row_of_group(const struct row *whole, const struct group *group)
{
	struct row row = { whole->subject, .cut_short = whole->cut_short };

	for (int v = 0; v < MAX_VALUES; v++)
		row.values[v] = (struct histogram){ group->sums.counts[v], group->sums.events[v],
						    .noise = whole->values[v].noise };
	return row;
}

static struct figure format_mean(const struct histogram *values, const char *unit)
{
	double mean = values->count ? histogram_mean(values) : NAN;
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.30s",
		 mean < (double)values->noise ? "~" : "", format_value(mean, unit).text);
	return figure;
}

static void print_counters(FILE *file, const struct profile *profile, const struct row *row,
			   const struct style *style)
{
	const struct group *slow = &row->explanation->groups[SLOW],
			   *typical = &row->explanation->groups[TYPICAL];
	struct row rows[GROUPS] = { row_of_group(row, slow), row_of_group(row, typical) };
	ratios_t ratios = ratios_of(profile);

	print_title(file, style, "     slow  typical  the mean of a call");
	for (size_t v = 0; v < profile->measures.count; v++) {
		const struct measure *measure = &profile->measures.at[v];

		if (measure->per_ns <= 0)
			print_pair(file, measure->name,
				   format_mean(&rows[SLOW].values[v], measure->unit),
				   format_mean(&rows[TYPICAL].values[v], measure->unit));
		for (int state = 0; !v && state < STATES; state++) {
			SCOPED char *name = concat("  ", state_phrases[state], NULL);

			print_pair(
				file, name,
				format_value(slow->sums.calls
						     ? group_mean(slow, slow->sums.ns[state])
						     : NAN,
					     "ns"),
				format_value(typical->sums.calls
						     ? group_mean(typical, typical->sums.ns[state])
						     : NAN,
					     "ns"));
		}
	}
	EACH (ratio, ratios)
		print_pair(file, ratio->name, format_metric(ratio, ratio_value(ratio, &rows[SLOW])),
			   format_metric(ratio, ratio_value(ratio, &rows[TYPICAL])));
	print_pair(file, "calls in all", format_value((double)slow->sums.calls, ""),
		   format_value((double)typical->sums.calls, ""));
	free(ratios.at);
}

static void print_slowest(FILE *file, const struct profile *profile,
			  const struct explanation *explanation, const struct style *style)
{
	print_title(file, style,
		    "     time  running  waiting  blocked   seconds      tid  the slowest calls");
	EACH (call, explanation->slowest) {
		fprintf(file, "  %7s", format_value((double)call->record.values[0], "ns").text);
		for (int state = 0; state < STATES; state++)
			fprintf(file, " %8s", format_value((double)call->ns[state], "ns").text);
		fprintf(file, " %9.3f %8u",
			(double)(int64_t)(call->record.start - profile->started_ns) / 1e9,
			call->record.tid);
		SCOPED char *values = spell_shown(&call->shown), *safe = text_for_terminal(values);
		int available = style->width - 57;

		if (*safe && text_width(safe) <= available)
			fprintf(file, "  %s", safe);
		fputc('\n', file);
		if (text_width(safe) > available)
			print_wrapped(file, style->width, 8, "      %s", values);
	}
}

void print_explanation_details(FILE *file, const struct profile *profile, const struct row *row,
			       const struct style *style)
{
	if (!row->explanation->slowest.count)
		return;
	print_stacks(file, row->explanation, style);
	print_counters(file, profile, row, style);
	print_slowest(file, profile, row->explanation, style);
	if (row->explanation->dropped_calls)
		print_wrapped(
			file, style->width, 2,
			"! %s calls are in neither group, as they came faster than they were read.",
			format_count((int64_t)row->explanation->dropped_calls).text);
}

void print_explanations(FILE *file, const struct profile *profile, const struct style *style)
{
	EACH (row, profile->rows) {
		if (!row->explanation || !is_worth_showing(profile, row))
			continue;
		SCOPED char *title = row_title(profile, row, has_several_objects(profile)),
			    *sentence = explanation_sentence(profile, row);

		fprintf(file, "\n%s", paint(style, BOLD));
		print_wrapped(file, style->width, 0, "%s%s%s", profile->rows.count > 1 ? title : "",
			      profile->rows.count > 1 ? ": " : "", sentence);
		fputs(paint(style, PLAIN), file);
		print_explanation_details(file, profile, row, style);
	}
	print_heading(file, profile, style);
	print_footnotes(file, profile, style);
}
