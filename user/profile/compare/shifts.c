/*
 * A few runs tell little of their own spread. So an error is at least what the sampling itself and
 * the machine's drift give, and the drift is judged from the whole program.
 */
#include "profile/compare/shifts.h"

#include <libiberty/splay-tree.h>
#include <math.h>

#include "support/text.h"

#define SURE 4.0	     /* standard errors, which allows for a few hundred functions */
#define CLEAR 6.0	     /* the same, to stop early */
#define LEAST_CHANGE 0.05    /* of a function's own time, */
#define LEAST_OF_WHOLE 0.005 /* and of the program's */
#define LEAST_DRIFT 0.02
#define UNSEEN_DRIFT 0.05 /* where single runs cannot show it */
#define BLOCKED_DRIFT 0.1

const char *const cause_names[] = { NULL, "calls", "cost", "both" };

struct tally {
	struct shift shift;
	double *values[SIDES]; /* for each run */
};

struct finder {
	const struct saved *runs;
	size_t counts[SIDES];
	bool paired;
	splay_tree by_name[STATES];
	ARRAY(struct tally) tallies;
};

static bool has_object(const struct sampling *sampling, const char *object)
{
	EACH (function, sampling->functions)
		if (!strcmp((*function)->object, object))
			return true;
	return false;
}

/* Code with no symbol goes by its address, which means nothing in another build. */
static char *name_across_builds(const struct saved *runs, const struct sampled_function *function)
{
	bool unnamed = *function->object == '/' && !sampled_has_name(function);

	if (unnamed && (!has_object(runs[OLD].total.sampling, function->object) ||
			!has_object(runs[NEW].total.sampling, function->object)))
		return xstrdup("[code with no symbols]");
	return concat(function->name, function->kernel ? " [kernel]" : "", NULL);
}

static struct tally new_tally(const struct finder *finder, char *name, enum state state)
{
	return (struct tally){ { name, .state = state, .calls = { NAN, NAN } },
			       { xcalloc(finder->counts[OLD], sizeof(double)),
				 xcalloc(finder->counts[NEW], sizeof(double)) } };
}

static struct tally *tally_of(struct finder *finder, const struct sampled_function *function,
			      enum state state)
{
	char *name = name_across_builds(finder->runs, function);
	splay_tree_node known = splay_tree_lookup(finder->by_name[state], (splay_tree_key)name);

	if (known) {
		free(name);
		return &finder->tallies.at[known->value];
	}
	splay_tree_insert(finder->by_name[state], (splay_tree_key)name, finder->tallies.count);
	return APPEND(finder->tallies, new_tally(finder, name, state));
}

static const struct sampling *run_of(const struct saved *saved, size_t run)
{
	return saved->total.runs.count ? saved->total.runs.at[run].sampling : saved->total.sampling;
}

static void add_side(struct finder *finder, enum side side, struct tally *whole)
{
	for (size_t run = 0; run < finder->counts[side]; run++) {
		const struct sampling *sampling = run_of(&finder->runs[side], run);

		whole->values[side][run] = (double)sampling->total;
		EACH (function, sampling->functions) {
			if ((*function)->self)
				tally_of(finder, *function, RUNNING)->values[side][run] +=
					(double)(*function)->self;
			if ((*function)->self_blocked)
				tally_of(finder, *function, BLOCKED)->values[side][run] +=
					(double)(*function)->self_blocked;
		}
	}
	EACH (each, finder->runs[side].total.sampling->functions) {
		for (enum state state = RUNNING; state <= BLOCKED; state += BLOCKED) {
			if (!(state == RUNNING ? (*each)->self : (*each)->self_blocked))
				continue;
			struct shift *shift = &tally_of(finder, *each, state)->shift;

			shift->functions[side] = shift->functions[side] ?: *each;
		}
	}
}

static double mean_of(const double *values, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += values[i];
	return sum / (double)count;
}

/* Of their mean. `less` may be NULL. */
static double variance_of(const double *values, const double *less, size_t count)
{
	double mean = mean_of(values, count) - (less ? mean_of(less, count) : 0), sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += pow(values[i] - (less ? less[i] : 0) - mean, 2);
	return count > 1 ? sum / (double)(count - 1) / (double)count : 0;
}

static void estimate(const struct finder *finder, struct tally *tally)
{
	double *const *values = tally->values;

	for (int side = 0; side < SIDES; side++)
		tally->shift.self[side] = mean_of(values[side], finder->counts[side]);
	tally->shift.error =
		sqrt(finder->paired ? variance_of(values[NEW], values[OLD], finder->counts[NEW])
				    : variance_of(values[OLD], NULL, finder->counts[OLD]) +
					      variance_of(values[NEW], NULL, finder->counts[NEW]));
}

/* `drift` is a share, and `whole` all that the old runs took. */
static void judge(const struct finder *finder, struct shift *shift, double drift, double whole)
{
	double change = shift->self[NEW] - shift->self[OLD],
	       variance = pow((shift->state == BLOCKED ? fmax(drift, BLOCKED_DRIFT / 2) : drift) *
				      fmin(shift->self[OLD], shift->self[NEW]),
			      2);

	for (int side = 0; shift->state == RUNNING && side < SIDES; side++) {
		const struct sampling *sampling = finder->runs[side].total.sampling;

		if (sampling->samples)
			variance += shift->self[side] * (double)sampling->total /
				    (double)sampling->samples / (double)finder->counts[side];
	}
	shift->error = fmax(shift->error, sqrt(variance));
	if (fabs(change) > SURE * shift->error && fabs(change) > LEAST_CHANGE * shift->self[OLD] &&
	    fabs(change) > LEAST_OF_WHOLE * whole * (shift->state == BLOCKED ? 4 : 1))
		shift->verdict = change > 0 ? HIGHER : LOWER;
	else if (fabs(change) + 2 * shift->error < LEAST_CHANGE * shift->self[OLD])
		shift->verdict = SAME;
}

static int compare_shifts(const void *left, const void *right)
{
	const struct shift *a = left, *b = right;

	return COMPARE(shift_has_verdict(b), shift_has_verdict(a)) ?: COMPARE(fabs(b->self[NEW] - b->self[OLD]), fabs(a->self[NEW] - a->self[OLD])) ?: strcmp(a->name, b->name);
}

static void free_values(struct tally *tally)
{
	free(tally->values[OLD]);
	free(tally->values[NEW]);
}

struct shifts shifts_find(const struct saved *runs, bool paired)
{
	struct finder finder = {
		runs, { runs[OLD].total.runs.count ?: 1, runs[NEW].total.runs.count ?: 1 }
	};
	struct tally whole = new_tally(&finder, xstrdup("the whole program"), RUNNING);
	struct shifts shifts = { .samplings = { runs[OLD].total.sampling,
						runs[NEW].total.sampling },
				 .runs = { finder.counts[OLD], finder.counts[NEW] } };

	finder.paired = paired && finder.counts[OLD] == finder.counts[NEW];
	for (int state = 0; state < STATES; state++)
		finder.by_name[state] = splay_tree_new(splay_tree_compare_strings, NULL, NULL);
	add_side(&finder, OLD, &whole);
	add_side(&finder, NEW, &whole);
	estimate(&finder, &whole);
	double fewest = fmin((double)finder.counts[OLD], (double)finder.counts[NEW]);
	double drift = fmax(whole.shift.error /
				    fmax(fmax(whole.shift.self[OLD], whole.shift.self[NEW]), 1),
			    fewest < 2 ? UNSEEN_DRIFT : LEAST_DRIFT / sqrt(fewest));
	double all = whole.shift.self[OLD] + (shifts.samplings[OLD]->event
						      ? 0
						      : (double)shifts.samplings[OLD]->blocked /
								(double)finder.counts[OLD]);

	judge(&finder, &whole.shift, drift, 0);
	shifts.whole = whole.shift;
	free_values(&whole);
	EACH (tally, finder.tallies) {
		estimate(&finder, tally);
		judge(&finder, &tally->shift, drift,
		      tally->shift.state == BLOCKED ? all : shifts.whole.self[OLD]);
		APPEND(shifts.all, tally->shift);
		free_values(tally);
	}
	SORT(shifts.all, compare_shifts);
	for (int state = 0; state < STATES; state++)
		splay_tree_delete(finder.by_name[state]);
	free(finder.tallies.at);
	return shifts;
}

void shifts_free(struct shifts *shifts)
{
	EACH (shift, shifts->all)
		free(shift->name);
	free(shifts->all.at);
	free(shifts->whole.name);
	*shifts = (struct shifts){};
}

bool shifts_are_clear(const struct shifts *shifts)
{
	const struct shift *first = shifts->all.at;

	return first && shift_has_verdict(first) &&
	       fabs(first->self[NEW] - first->self[OLD]) > CLEAR * first->error;
}

const struct shift *shift_of(const struct shifts *shifts, const struct sampled_function *function)
{
	EACH (shift, shifts->all)
		if (shift->state == RUNNING && shift->functions[NEW] &&
		    shift->functions[NEW]->kernel == function->kernel &&
		    !strcmp(shift->functions[NEW]->name, function->name))
			return shift;
	return NULL;
}

/* Each factor is a cause if it has a quarter of the change, by their logarithms. */
enum cause shift_cause(const struct shift *shift)
{
	double of_calls = log(shift->calls[NEW] / shift->calls[OLD]) /
			  log(shift->self[NEW] / shift->self[OLD]);

	if (isnan(shift->calls[OLD] + shift->calls[NEW]) || !shift_has_verdict(shift))
		return CAUSE_UNKNOWN;
	if (!shift->calls[OLD] != !shift->calls[NEW])
		return CAUSE_CALLS;
	return fabs(of_calls - 1) < 0.25 ? CAUSE_CALLS
	       : fabs(of_calls) >= 0.25	 ? CAUSE_BOTH
					 : CAUSE_COST;
}
