/* What a comparison with no target has found, in a few sentences. */
#include <math.h>

#include "support/text.h"
#include "view/text/sampled.h"

enum {
	MOST_SAID = 5
};

static const char *unit_of(const struct shifts *shifts, const struct shift *shift)
{
	return shift->state == BLOCKED ? "ns" : sampling_unit(shifts->samplings[NEW]);
}

/* "34% more", "2.5 times as much" */
static char *describe_factor(double factor, const char *more, const char *less, const char *much)
{
	if (factor >= 2)
		return formatted("%.1f times as %s", factor, much);
	return formatted("%.0f%% %s", 100 * fabs(factor - 1), factor > 1 ? more : less);
}

static char *describe_cause(const struct shift *shift)
{
	const double *calls = shift->calls;
	SCOPED char *cost =
		describe_factor(shift->self[NEW] / calls[NEW] / (shift->self[OLD] / calls[OLD]),
				"more", "less", "much");
	SCOPED char *counts = formatted(
		"%s to %s", format_count(isnan(calls[OLD]) ? 0 : (int64_t)calls[OLD]).text,
		format_count(isnan(calls[NEW]) ? 0 : (int64_t)calls[NEW]).text);

	switch (shift_cause(shift)) {
	case CAUSE_CALLS:
		return formatted(" Its calls went from %s.", counts);
	case CAUSE_COST:
		return formatted(" It is called %sas often, and a call costs %s.",
				 calls[OLD] == calls[NEW] ? "" : "about ",
				 shift->self[OLD] > 0 ? cost : "more");
	case CAUSE_BOTH:
		return formatted(" Its calls went from %s, and a call costs %s.", counts, cost);
	default:
		return xstrdup("");
	}
}

char *shift_sentence(const struct shifts *shifts, const struct shift *shift)
{
	const char *unit = unit_of(shifts, shift), *event = shifts->samplings[NEW]->event;
	const char *what = shift->state == BLOCKED ? "blocked time"
						   : event ?: shift == &shifts->whole ? "CPU time"
										      : "self time";
	SCOPED char *span = formatted("%s to %s", format_value(shift->self[OLD], unit).text,
				      format_value(shift->self[NEW], unit).text);
	SCOPED char *factor =
		describe_factor(shift->self[NEW] / shift->self[OLD], "more", "less", "much");
	SCOPED char *cause = describe_cause(shift);

	if (!shift_has_verdict(shift))
		return formatted("The %s of %s went from %s a run, which is within the noise.",
				 what, shift->name, span);
	if (shift->self[OLD] <= 0 || shift->self[NEW] <= 0)
		return formatted("%s has %s only in the %s runs: %s a run.%s", shift->name, what,
				 shift->self[OLD] > 0 ? "old" : "new",
				 format_value(shift->self[OLD] + shift->self[NEW], unit).text,
				 cause);
	return formatted("%s has %s %s: %s a run.%s", shift->name, factor, what, span, cause);
}

struct strings shifts_findings(const struct shifts *shifts)
{
	const struct shift *whole = &shifts->whole;
	const char *unit = unit_of(shifts, whole);
	struct strings findings = {};
	size_t changed = 0;

	EACH (shift, shifts->all)
		if (shift_has_verdict(shift) && changed++ < MOST_SAID)
			APPEND(findings, shift_sentence(shifts, shift));
	if (!changed)
		APPEND(findings, xstrdup("No function has changed by more than the noise."));
	size_t rest = shifts->all.count - changed;
	SCOPED char *more = changed > MOST_SAID
				    ? formatted(" %zu more changed by less.", changed - MOST_SAID)
				    : xstrdup("");
	SCOPED char *others = changed ? formatted(" %zu other function%s show%s no change.", rest,
						  plural((int64_t)rest), rest == 1 ? "s" : "")
				      : xstrdup("");

	APPEND(findings,
	       formatted(
		       "In all, %s went from %s to %s a run (%+.1f%%, give or take %.1f), over %zu "
		       "old and %zu new run%s.%s%s",
		       shifts->samplings[NEW]->event ?: "CPU time",
		       format_value(whole->self[OLD], unit).text,
		       format_value(whole->self[NEW], unit).text,
		       whole->self[OLD] > 0 ? 100 * shift_share(whole, 0) : 0,
		       200 * whole->error / fmax(whole->self[OLD], 1), shifts->runs[OLD],
		       shifts->runs[NEW], plural((int64_t)shifts->runs[NEW]), more, others));
	return findings;
}

void print_shifts(FILE *file, const struct shifts *shifts, const struct style *style)
{
	SCOPED_STRINGS findings = shifts_findings(shifts);

	EACH (finding, findings) {
		fputs(paint(style, finding + 1 < findings.at + findings.count ? BOLD : DIM), file);
		print_wrapped(file, style->width, 2, "%s", *finding);
		fputs(paint(style, PLAIN), file);
	}
}
