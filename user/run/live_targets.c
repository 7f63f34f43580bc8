/*
 * Adds functions to a run that samples, and takes them off. Probes come and go one by one. A
 * process takes one set of hooks at a time, so those all come out and go back in.
 */
#include "run/internal.h"
#include "support/text.h"

enum {
	MOST_NAMED = 3
};

static const struct subject *add_probes(struct run *run, struct object *object, uint64_t address)
{
	struct target target;
	const char *problem =
		resolver_make_target_at(&run->resolver, object, address, true, &target);
	const struct subject *subject = NULL;

	if (problem) {
		note("Cannot probe it: %s", problem);
	} else {
		if (object)
			resolver_follow_tails(&run->resolver, &(struct targets){ &target, 1, 1 });
		subject = probe_backend.live->add(session_open(run->session, &probe_backend),
						  &target);
	}
	target_free(&target);
	return subject;
}

/* The run's targets are those that have hooks. Their sites are placed again. */
static int put_hooks_in(struct run *run)
{
	static const struct strings no_regions;
	struct plan plan = run->plan;
	const char *problem = NULL;

	tails_free(&run->resolver.tails);
	EACH (target, run->targets) {
		struct target old = *target;

		problem = resolver_make_target_at(&run->resolver, old.object, old.address, true,
						  target)
				  ?: problem;
		target->object = old.object;
		target->address = old.address;
		target_free(&old);
	}
	if (problem || !run->targets.count)
		return problem ? fail("Cannot hook it: %s", problem) : 0;
	resolver_follow_tails(&run->resolver, &run->targets);
	plan.targets = &run->targets;
	plan.regions = &no_regions;
	plan.replaceable = true;
	plan.stream = STREAM_NONE;
	plan.sampled = NULL;
	plan.pids = plan.command ? (pids_t){ &run->child.pid, 1 } : plan.pids;
	plan.command = 0;
	if (session_attach(run->session, &hook_backend, &plan))
		return -1;
	session_start(run->session);
	return 0;
}

static void take_hooks_out(struct run *run)
{
	session_retire(run->session, &hook_backend);
	run->planner.scope.running = true;
}

static bool put_hooks_back(struct run *run)
{
	SCOPED_STRINGS names = {};

	EACH (target, run->targets)
		APPEND(names, xstrdup(target->name));
	if (!put_hooks_in(run))
		return true;
	SCOPED char *list = text_join(&names, MOST_NAMED);

	take_hooks_out(run);
	while (run->targets.count)
		target_free(&run->targets.at[--run->targets.count]);
	note("%s", *APPEND(run->resolver.notes,
			   formatted("the hooks of %s did not go back in: %s", list, diag_last())));
	return false;
}

const struct subject *run_add(struct run *run, struct object *object, uint64_t address)
{
	if (!object || run->planner.chosen == &probe_backend)
		return add_probes(run, object, address);
	take_hooks_out(run);
	APPEND(run->targets, { .object = object, .address = address });
	if (!put_hooks_in(run))
		return session_subject(run->session, &run->targets.at[run->targets.count - 1]);
	SCOPED char *cause = xstrdup(diag_last());

	take_hooks_out(run);
	target_free(&run->targets.at[--run->targets.count]);
	if (put_hooks_back(run))
		note("%s", cause);
	return NULL;
}

static struct target *hooked_target(const struct run *run, const struct subject *subject)
{
	EACH (target, run->targets)
		if (session_subject(run->session, target) == subject)
			return target;
	return NULL;
}

bool run_remove(struct run *run, const struct subject *subject)
{
	struct target *target = hooked_target(run, subject);

	if (!target) {
		probe_backend.live->remove(session_open(run->session, &probe_backend), subject);
		return true;
	}
	take_hooks_out(run);
	target_free(target);
	*target = run->targets.at[--run->targets.count];
	return put_hooks_back(run);
}

bool run_measures(const struct run *run, const struct subject *subject)
{
	return strcmp(subject->probe, hook_backend.verb) != 0 || hooked_target(run, subject);
}
