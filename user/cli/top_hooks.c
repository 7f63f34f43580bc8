#include "cli/top_hooks.h"

#include <sys/param.h>

#include "cli/hook_choice.h"
#include "session/subjects.h"
#include "support/diag.h"
#include "support/text.h"

enum {
	MOST_NAMED = 3,
	FIRST_ORDER = 1 << 24 /* after those of the kernel's functions, which get probes */
};

static void gather(struct picks *picks)
{
	struct profile found = {};

	if (picks->session)
		session_collect(picks->session, &found);
	EACH (row, found.rows)
		row->subject = &picks->hooked.at[row->subject->order]->subject;
	profile_merge(&picks->ended, &found, KEEP_ALL);
	profile_free(&found);
}

void picks_collect(struct picks *picks, struct profile *profile)
{
	gather(picks);
	profile_merge(profile, &picks->ended, KEEP_ALL);
	profile_free(&picks->ended);
	picks->ended = (struct profile){};
}

static void close_session(struct picks *picks)
{
	session_close(picks->session);
	picks->session = NULL;
	targets_free(&picks->targets);
	picks->targets = (struct targets){};
}

static void end_session(struct picks *picks, struct run *run)
{
	if (!picks->session)
		return;
	session_stop(picks->session);
	run->pauses = longer_pauses(run->pauses, session_status(picks->session).pauses);
	gather(picks);
	close_session(picks);
}

static int find_targets(struct picks *picks, struct run *run)
{
	struct resolver *resolver = &run->resolver;
	const char *problem = NULL;
	struct tails of_probes = resolver->tails;

	resolver->tails = (struct tails){};
	resolver->patcher = hooks_new_patcher(run->options);
	EACH (pick, picks->hooked)
		problem = problem
				  ?: resolver_make_target_at(resolver, (*pick)->object,
							     (*pick)->address, true,
							     APPEND(picks->targets, {}));
	int error = problem ? fail("Cannot hook it: %s", problem) : 0;

	if (!error)
		resolver_follow_tails(resolver, &picks->targets);
	tails_free(&picks->tails);
	patcher_free(picks->plan.patcher);
	picks->tails = resolver->tails;
	picks->plan.patcher = resolver->patcher;
	resolver->tails = of_probes;
	resolver->patcher = NULL;
	return error;
}

static int begin_session(struct picks *picks, struct run *run)
{
	struct plan *plan = &picks->plan;
	struct patcher *patcher = plan->patcher;

	if (!picks->hooked.count)
		return 0;
	*plan = run->plan;
	plan->probes = false;
	plan->patcher = patcher;
	plan->targets = &picks->targets;
	plan->stream = STREAM_NONE;
	plan->sampled = NULL;
	plan->notes = &picks->notes;
	plan->pids = plan->command ? (pids_t){ &run->child.pid, 1 } : plan->pids;
	plan->command = 0;
	if (find_targets(picks, run) || !(picks->session = session_open(plan)) ||
	    session_attach(picks->session)) {
		close_session(picks);
		return -1;
	}
	session_start(picks->session);
	return 0;
}

/* For those that had hooks until the last session ended. */
static void resume(struct picks *picks, struct run *run)
{
	SCOPED_STRINGS names = {};

	if (!begin_session(picks, run))
		return;
	EACH (pick, picks->hooked)
		APPEND(names, xstrdup((*pick)->subject.name));
	SCOPED char *list = text_join(&names, MOST_NAMED);

	picks->hooked.count = 0;
	picks->mishap = *APPEND(picks->notes, formatted("the hooks of %s did not go back in: %s",
							list, diag_last()));
}

bool picks_have_lost(const struct picks *picks, const struct subject *subject)
{
	EACH (pick, picks->hooked)
		if (&(*pick)->subject == subject)
			return false;
	return subject->order >= FIRST_ORDER;
}

const struct subject *picks_add(struct picks *picks, struct run *run, struct object *object,
				uint64_t address)
{
	struct pick *pick = *APPEND(picks->all, xmalloc(sizeof(*pick)));

	*pick = (struct pick){ object, address };
	end_session(picks, run);
	APPEND(picks->hooked, pick);
	if (begin_session(picks, run)) {
		SCOPED char *cause = xstrdup(diag_last());

		picks->hooked.count--;
		resume(picks, run);
		note("%s", cause);
		return NULL;
	}
	pick->subject = subject_of_target(&picks->targets.at[picks->targets.count - 1],
					  FIRST_ORDER + picks->all.count);
	pick->subject.probe = "hook";
	return &pick->subject;
}

bool picks_remove(struct picks *picks, struct run *run, const struct subject *subject)
{
	size_t kept = 0;

	if (subject->order < FIRST_ORDER)
		return false;
	end_session(picks, run);
	EACH (pick, picks->hooked)
		if (&(*pick)->subject != subject)
			picks->hooked.at[kept++] = *pick;
	picks->hooked.count = kept;
	resume(picks, run);
	return true;
}

void picks_stop(struct picks *picks, struct run *run)
{
	end_session(picks, run);
	EACH (said, picks->notes)
		strings_add_once(&run->resolver.notes, xstrdup(*said));
}

void picks_free(struct picks *picks)
{
	close_session(picks);
	EACH (pick, picks->all) {
		subject_free(&(*pick)->subject);
		free(*pick);
	}
	tails_free(&picks->tails);
	patcher_free(picks->plan.patcher);
	profile_free(&picks->ended);
	strings_free(&picks->notes);
	free(picks->all.at);
	free(picks->hooked.at);
}
