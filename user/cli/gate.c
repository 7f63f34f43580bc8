/* Parses --fail-above, and judges a comparison by it. */
#include "cli/gate.h"

#include <math.h>

#include "support/diag.h"
#include "view/text/diff.h"

enum {
	MOST_NAMED = 3
};

/* NAN if the gate is not for that figure. */
static double allowed_for(const struct pair *pair, const struct gate *gate, enum compared figure)
{
	bool by_default =
		figure == OF_P50 || figure == OF_MEAN || (figure == OF_TOTAL && pair->paired);

	return !isnan(gate->of[figure]) ? gate->of[figure] : by_default ? gate->any : NAN;
}

/* With -e it is for those events alone. */
static bool is_gated(const struct comparison *one, const struct options *options)
{
	SCOPED_STRINGS events = events_asked_for(options);

	EACH (event, events)
		if (!strcmp(*event, one->measure->name))
			return options->gate.given;
	return options->gate.given && !events.count;
}

/*
 * Returns the first such figure, or COMPARED. With `asked`, the median stands for the usual three.
 */
static enum compared find_undecided(const struct pair *pair, const struct comparison *one,
				    const struct gate *gate, bool asked)
{
	for (int i = 0; i < COMPARED; i++)
		if (!isnan(allowed_for(pair, gate, i)) &&
		    (!asked || i == OF_P50 || !isnan(gate->of[i])) &&
		    is_undecided(&one->at[i], allowed_for(pair, gate, i)))
			return i;
	return COMPARED;
}

static bool has_regressed(const struct pair *pair, const struct comparison *one,
			  const struct gate *gate, enum compared figure)
{
	return is_regression(&one->at[figure], allowed_for(pair, gate, figure));
}

/* The leading figure if that is one, or else the first; or COMPARED. */
static enum compared find_regression(const struct pair *pair, const struct comparison *one,
				     const struct gate *gate)
{
	enum compared figure = has_regressed(pair, one, gate, one->lead) ? one->lead : 0;

	while (figure < COMPARED && !has_regressed(pair, one, gate, figure))
		figure++;
	return figure;
}

bool gate_is_decided(const struct pair *pair, const struct options *options)
{
	EACH (one, pair->changes)
		if (one->runs[OLD] && is_gated(one, options) &&
		    find_regression(pair, one, &options->gate) == COMPARED &&
		    find_undecided(pair, one, &options->gate, false) != COMPARED)
			return false;
	return true;
}

static int report_regression(const struct comparison *one, enum compared figure, double allowed)
{
	struct change change = one->at[figure];
	const char *unit = figure == OF_CALLS ? "" : one->measure->unit;
	SCOPED char *title = comparison_title(one),
		    *what = figure == OF_CALLS
				    ? xstrdup("calls")
				    : concat(figure == OF_P50 ? "median" : compared_names[figure],
					     " ", one->measure->name, NULL);

	change.old = change.typical[OLD];
	change.new = change.typical[NEW];
	return fail("the %s of %s went from %s to %s (%s), and %g%% is allowed", what, title,
		    format_side(&change, OLD, unit).text, format_side(&change, NEW, unit).text,
		    format_change(&change).text, 100 * allowed);
}

/* One event is enough, as time can be too noisy where instructions are not. */
static bool is_judged(const struct pair *pair, const struct options *options,
		      const struct subject *subject)
{
	EACH (one, pair->changes)
		if (one->subject == subject && !one->labels->count && is_gated(one, options) &&
		    (find_regression(pair, one, &options->gate) != COMPARED ||
		     find_undecided(pair, one, &options->gate, true) == COMPARED))
			return true;
	return false;
}

/* Of the overloads or namesakes that one name stands for, some may never be called. */
static bool is_among_changes(const struct pair *pair, const char *name)
{
	size_t stem = strcspn(name + 1, "(< ") + 1;

	EACH (one, pair->changes)
		if (!strncmp(one->subject->name, name, stem) &&
		    strchr("(< ", one->subject->name[stem]))
			return true;
	return false;
}

static struct strings list_unjudged(const struct pair *pair, const struct options *options)
{
	struct strings names = {};

	EACH (one, pair->changes)
		if (one->subject->named && !is_judged(pair, options, one->subject))
			strings_add_once(&names, xstrdup(one->subject->name));
	EACH (row, pair->flat[NEW].rows)
		if (row->subject->named && !is_among_changes(pair, row->subject->name))
			strings_add_once(&names, xstrdup(row->subject->name));
	return names;
}

int gate_check(const struct pair *pair, const struct options *options)
{
	const struct gate *gate = &options->gate;
	SCOPED_STRINGS doubts = {};
	bool single = false;
	int error = 0;

	if (!gate->given)
		return 0;
	EACH (one, pair->changes) {
		if (!is_gated(one, options))
			continue;
		enum compared risen = find_regression(pair, one, gate),
			      open = find_undecided(pair, one, gate, false);
		SCOPED char *title = comparison_title(one);

		single |= !one->runs[OLD] && one->values[NEW]->noise;
		if (risen != COMPARED)
			error = report_regression(one, risen, allowed_for(pair, gate, risen));
		else if (open != COMPARED &&
			 (!one->subject->named || is_judged(pair, options, one->subject)))
			APPEND(doubts, formatted("%s (%s %s)", title, compared_names[open],
						 one->measure->name));
	}
	SCOPED_STRINGS unjudged = list_unjudged(pair, options);
	SCOPED char *doubted = text_join(&doubts, MOST_NAMED),
		    *names = text_join(&unjudged, MOST_NAMED);

	if (doubts.count)
		note("a rise of more than is allowed is neither shown nor ruled out for %s",
		     doubted);
	if (unjudged.count)
		error = fail("the gate could not judge %s, and so fails: there were no calls, or a "
			     "rise of more "
			     "than is allowed is neither shown nor ruled out",
			     names);
	if (single && (options->format || options->output))
		note("one run cannot show how the machine drifts. Use funcstat compare, or save "
		     "both with -r");
	return error;
}
