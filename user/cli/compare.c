/* The compare command: runs two commands in turns until there is a verdict. */
#include <math.h>
#include <unistd.h>
#include <wordexp.h>

#include "cli/changes.h"
#include "cli/commands.h"
#include "cli/count_changed.h"
#include "cli/flags.h"
#include "cli/gate.h"
#include "profile/compare/estimate.h"
#include "run/repeats.h"
#include "support/notes.h"
#include "support/output.h"
#include "support/progress.h"
#include "support/system.h"
#include "view/data/data.h"

#define PATIENCE (10 * SECOND)
/* Both builds are slowed alike, so they can be sampled more often than a profile is. */
#define SAMPLING_PERIOD 250693 /* ns */
/* A gate that cannot judge fails, so it is worth more waiting. */
#define GATES_PATIENCE (60 * SECOND)

struct experiment {
	const struct options *options;
	struct strings words[SIDES];
	struct repeats sides[SIDES];
	struct pair pair;
	bool samples; /* as it has no target */
	int status;   /* of the last run */
};

/* A shell comes in only where the command needs one, as its own calls would count too. */
static struct strings split_command(const char *command)
{
	struct strings words = {};
	wordexp_t found;

	if (wordexp(command, &found, WRDE_NOCMD)) {
		APPEND(words, xstrdup("sh"));
		APPEND(words, xstrdup("-c"));
		APPEND(words, xstrdup(command));
	} else {
		if (found.we_wordc && strchr(found.we_wordv[0], '='))
			APPEND(words, xstrdup("env"));
		for (size_t i = 0; i < found.we_wordc; i++)
			APPEND(words, xstrdup(found.we_wordv[i]));
		wordfree(&found);
	}
	APPEND(words, NULL);
	return words;
}

static enum ending explain_ending(const struct experiment *experiment, enum side side,
				  enum ending ending)
{
	if (ending == RUN_DONE || ending == RUN_INTERRUPTED)
		return ending;
	repeats_show_errors(&experiment->sides[side]);
	if (ending == RUN_FAILED)
		note("the %s command failed with status %d: %s", side == OLD ? "old" : "new",
		     experiment->status,
		     side == OLD ? experiment->options->old : experiment->options->new);
	return ending;
}

/* Both get probes if either cannot have hooks, as the two do not read alike. */
static enum ending warm_up(struct experiment *experiment)
{
	for (int side = 0; side < SIDES; side++) {
		enum ending ending = repeats_run(&experiment->sides[side], &experiment->status);

		repeats_clear(&experiment->sides[side]);
		if (ending == RUN_REFUSED && experiment->sides[side].request.prefers_hooks &&
		    planner_choose(&experiment->sides[side].request, NULL) == &hook_backend) {
			experiment->sides[OLD].request.prefers_hooks = false;
			experiment->sides[NEW].request.prefers_hooks = false;
			side = -1;
		} else if (ending != RUN_DONE) {
			return explain_ending(experiment, side, ending);
		}
	}
	return RUN_DONE;
}

static enum ending run_round(struct experiment *experiment)
{
	uint8_t coin = 0;
	enum side first = getentropy(&coin, 1) ? OLD : coin % SIDES;
	enum ending ending = explain_ending(
		experiment, first, repeats_run(&experiment->sides[first], &experiment->status));

	return ending
		       ?: explain_ending(
				  experiment, !first,
				  repeats_run(&experiment->sides[!first], &experiment->status));
}

static int look(struct experiment *experiment, double alpha)
{
	pair_free(&experiment->pair);
	return repeats_read(&experiment->sides[OLD], &experiment->pair.runs[OLD]) ?: repeats_read(&experiment->sides[NEW], &experiment->pair.runs[NEW]) ?: pair_compare(&experiment->pair, experiment->options, alpha, true);
}

/* A change is also to be known to within about half of itself. */
static bool is_decided(const struct experiment *experiment)
{
	if (experiment->samples)
		return shifts_are_clear(&experiment->pair.shifts);
	EACH (one, experiment->pair.changes) {
		const struct change *lead = &one->at[one->lead];

		if (one->runs[OLD] && one->measure == experiment->pair.changes.at->measure &&
		    (one->verdict == UNSURE ||
		     (one->verdict != SAME && lead->high - lead->low > fabs(change_share(lead)))))
			return false;
	}
	return gate_is_decided(&experiment->pair, experiment->options);
}

/* Leaves the result in the pair. */
static int run_rounds(struct experiment *experiment)
{
	uint64_t start = now_ns(), wanted = experiment->options->repeats, patience = PATIENCE;
	struct progress progress = {};
	int error = 0;

	for (size_t rounds = 1;; rounds++) {
		enum ending ending = run_round(experiment);
		double done = wanted ? (double)rounds / (double)wanted
				     : fmin(fmax((double)(now_ns() - start) / (double)patience,
						 (double)rounds / MOST_ROUNDS),
					    (double)rounds / FEWEST_ROUNDS);

		if (ending && (ending != RUN_INTERRUPTED || rounds <= 2)) {
			error = ending == RUN_INTERRUPTED
					? fail("interrupted before two runs of each")
					: -1;
			break;
		}
		progress_bar(&progress, done, rounds, "runs of each");
		if (done >= 1 || ending) {
			error = look(experiment, wanted ? ALPHA : alpha_of_look(rounds, true));
			if (error || ending || wanted || rounds >= MOST_ROUNDS ||
			    patience == GATES_PATIENCE ||
			    gate_is_decided(&experiment->pair, experiment->options))
				break;
			patience = GATES_PATIENCE;
			continue;
		}
		if (!wanted &&
		    (is_time_to_look(rounds) || (experiment->samples && rounds == FEWEST_ROUNDS)) &&
		    ((error = look(experiment, alpha_of_look(rounds, false))) ||
		     is_decided(experiment)))
			break;
	}
	progress_end(&progress);
	return error;
}

static int prepare(struct experiment *experiment, const struct options *options)
{
	repeats_catch_signals();
	for (int side = 0; side < SIDES; side++) {
		struct request request = options->request;

		experiment->words[side] = split_command(side == OLD ? options->old : options->new);
		request.argv = experiment->words[side].at;
		request.prefers_hooks = !request.hook;
		if (experiment->samples) {
			request.product = PRODUCT_SAMPLES;
			request.period = request.event_lists.count ? 0 : SAMPLING_PERIOD;
			request.scope = NULL;
		}
		experiment->sides[side] = repeats_open(&request, print_json, true);
	}
	return request_check(&experiment->sides[OLD].request)
		       ?: request_check(&experiment->sides[NEW].request);
}

static void show_notes(const struct pair *pair)
{
	SCOPED_STRINGS notes = {};

	for (int side = 0; side < SIDES; side++)
		EACH (text, pair->runs[side].notes)
			strings_add_once(&notes, xstrdup(*text));
	EACH (text, notes)
		note_show(*text);
}

int command_compare(const struct options *options)
{
	struct experiment experiment = { options, .samples = !options->request.targets.count &&
							     !options->request.regions.count };
	int status = prepare(&experiment, options)   ? EXIT_USAGE
		     : output_check(options->output) ? EXIT_FAILURE
						     : EXIT_SUCCESS;

	if (!status && (warm_up(&experiment) || run_rounds(&experiment)))
		status = experiment.status ?: EXIT_FAILURE;
	if (!status && experiment.samples)
		count_changed(&experiment.pair.shifts, experiment.sides);
	show_notes(&experiment.pair);
	if (!status &&
	    (pair_print(&experiment.pair, options) || gate_check(&experiment.pair, options)))
		status = EXIT_FAILURE;
	for (int side = 0; side < SIDES; side++) {
		repeats_close(&experiment.sides[side]);
		strings_free(&experiment.words[side]);
	}
	pair_free(&experiment.pair);
	return status;
}
