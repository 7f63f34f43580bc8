/* A comparison in words. */
#include <math.h>

#include "view/text/diff.h"

enum {
	MOST_FINDINGS = 8
};

static struct figure format_percent(double share, bool with_sign)
{
	struct figure figure;
	double percent = round(1000 * (with_sign ? share : fabs(share))) / 10 + 0.0;

	snprintf(figure.text, sizeof(figure.text), with_sign && percent ? "%+.*f%%" : "%.*f%%",
		 fabs(percent) < 99.95 && percent, fmin(percent, 1e9));
	return figure;
}

struct figure format_change(const struct change *change)
{
	double share = change_share(change);

	if (isinf(share))
		return (struct figure){ "from 0" };
	if (!isnan(share))
		return format_percent(share, true);
	return !change->beyond_noise	   ? (struct figure){ "-" }
	       : change->new > change->old ? (struct figure){ "higher" }
					   : (struct figure){ "lower" };
}

struct figure format_side(const struct change *change, enum side side, const char *unit)
{
	double value = side == OLD ? change->old : change->new;
	const char *mark = change->is_noise[side] ? "~" : "";
	struct figure figure;

	if (!strcmp(unit, "ns") && value < 99.95 && value != floor(value))
		snprintf(figure.text, sizeof(figure.text), "%s%.1fns", mark, value);
	else
		snprintf(figure.text, sizeof(figure.text), "%s%.30s", mark,
			 format_value(value, unit).text);
	return figure;
}

char *comparison_title(const struct comparison *comparison)
{
	SCOPED char *labels = labels_join(comparison->labels);

	return concat(comparison->subject->name, *labels ? " / " : "", labels, NULL);
}

static char *spell_direction(const struct comparison *comparison)
{
	bool lower = comparison->verdict == LOWER;
	const char *where = comparison->lead == OF_TOTAL  ? " in total"
			    : comparison->lead == OF_MEAN ? " on average"
							  : "";

	if (!strcmp(comparison->measure->name, "time") && comparison->lead != OF_TOTAL)
		return concat(lower ? "faster" : "slower", where, NULL);
	return concat(lower ? "less " : "more ", comparison->measure->name, where, NULL);
}

static char *spell_difference(const struct comparison *comparison)
{
	const struct change *lead = &comparison->at[comparison->lead];
	bool lower = comparison->verdict == LOWER;
	SCOPED char *words = spell_direction(comparison);

	if (!isfinite(change_share(lead)) || !isfinite(lead->low + lead->high))
		return xstrdup(words);
	return formatted("%s %s (%s to %s)", format_percent(change_share(lead), false).text, words,
			 format_percent(lower ? lead->high : lead->low, false).text,
			 format_percent(lower ? lead->low : lead->high, false).text);
}

/* "3.1us to 9.2us" */
static char *spell_figures(const struct comparison *comparison, enum compared which)
{
	struct change typical = comparison->at[which];
	const char *unit = which == OF_CALLS ? "" : comparison->measure->unit;

	typical.old = typical.typical[OLD];
	typical.new = typical.typical[NEW];
	return concat(format_side(&typical, OLD, unit).text, " to ",
		      format_side(&typical, NEW, unit).text, NULL);
}

/* What has to be said beside the leading figure. */
static char *spell_rest(const struct comparison *comparison)
{
	const struct change *median = comparison->at, *lead = &comparison->at[comparison->lead];
	SCOPED char *calls = spell_figures(comparison, OF_CALLS);
	SCOPED char *of_calls =
		comparison->lead == OF_TOTAL && comparison->at[OF_CALLS].beyond_noise
			? concat(", as its calls went from ", calls, NULL)
			: xstrdup("");

	if (lead != median)
		return median->verdict == SAME
			       ? formatted("%s. The median is the same within %g%%", of_calls,
					   100 * SAME_WITHIN)
			       : formatted("%s. The median: %s", of_calls,
					   median->verdict == UNSURE ? "cannot tell"
								     : format_change(median).text);
	for (int i = OF_MEAN; i <= (comparison->runs[OLD] ? OF_TOTAL : OF_MEAN); i++)
		if (lead->beyond_noise &&
		    comparison->at[i].verdict == LOWER + HIGHER - lead->verdict)
			return formatted(". But the %s: %s", compared_names[i],
					 format_change(&comparison->at[i]).text);
	return xstrdup("");
}

static const char *remedy_for(const struct comparison *comparison)
{
	if (comparison->at->is_noise[OLD] || comparison->at->is_noise[NEW])
		return strcmp(comparison->subject->probe, "hook") != 0
			       ? "The figures are within the probes' noise: use --hook, or measure "
				 "a caller"
			       : "The figures are within the hooks' noise: measure a caller";
	return comparison->runs[OLD]
		       ? "More runs with -r, a quieter machine or -e instructions:u would help"
		       : "Runs in turns would help: use funcstat compare";
}

char *comparison_sentence(const struct comparison *comparison)
{
	const struct change *median = comparison->at;
	SCOPED char *title = comparison_title(comparison),
		    *figures = spell_figures(comparison, comparison->lead);

	if (isnan(median->old) || isnan(median->new))
		return formatted("%s: not measured in the %s run", title,
				 isnan(median->old) ? "old" : "new");
	if (comparison->verdict == SAME)
		return formatted("%s: %sthe same within %g%%, %s", title,
				 comparison->at[OF_MEAN].verdict == SAME ? "" : "the median is ",
				 100 * SAME_WITHIN, figures);
	SCOPED char *part =
		comparison->verdict != UNSURE ? spell_difference(comparison)
		: isfinite(median->low + median->high)
			? formatted(" (%s to %s)", format_percent(median->low, true).text,
				    format_percent(median->high, true).text)
			: xstrdup("");

	if (comparison->verdict == UNSURE)
		return formatted("%s: cannot tell%s, %s. %s", title, part, figures,
				 remedy_for(comparison));
	SCOPED char *rest = spell_rest(comparison);

	return formatted("%s: %s, %s%s%s", title, part, figures,
			 comparison->lead == OF_TOTAL ? " a run" : "", rest);
}

struct strings comparison_findings(const comparisons_t *comparisons)
{
	size_t all = 0, unsaid[SAME + 1] = {};
	struct strings findings = {};

	while (all < comparisons->count && comparisons->at[all].measure == comparisons->at->measure)
		all++;
	for (const struct comparison *one = comparisons->at; one < comparisons->at + all; one++) {
		if (all <= MOST_FINDINGS / 2 ||
		    ((one->verdict == LOWER || one->verdict == HIGHER) &&
		     findings.count < MOST_FINDINGS))
			APPEND(findings, comparison_sentence(one));
		else
			unsaid[one->verdict]++;
	}
	if (findings.count < all)
		APPEND(findings,
		       formatted("Of %zu%s: %zu lower, %zu higher, %zu the same within %g%%, and "
				 "%zu that cannot be told",
				 all - findings.count, findings.count ? " more" : "", unsaid[LOWER],
				 unsaid[HIGHER], unsaid[SAME], 100 * SAME_WITHIN, unsaid[UNSURE]));
	return findings;
}

char *comparison_method(const comparisons_t *comparisons)
{
	EACH (one, *comparisons)
		if (one->runs[OLD])
			return formatted("Changes are judged by their spread over %zu old and %zu "
					 "new runs, and ranges are of 95%%. Calls and totals are "
					 "shown as sums over all runs.",
					 one->runs[OLD], one->runs[NEW]);
	return xstrdup("One run cannot show how the machine drifts, so a change may not be the "
		       "program's. Use funcstat compare, or save both with -r.");
}
