/* Regions that an agent makes of Java's or Python's functions. */
#include "backend/regions/internal.h"

enum {
	TENDING = 100 * MILLISECOND
};

int regions_open_agents(struct regions *regions)
{
	const struct scope *scope = regions->scope;

	if (!(regions->agents = agents_new(scope->language, scope->listed)))
		return -1;
	struct claim *claim = scope->running ? NULL : regions_make_claim(regions, 0, "");

	return scope->running ? 0
	       : claim ? agents_expect_command(regions->agents, claim->fds, scope->environment)
		       : -1;
}

/* Its descendants share its arena, as those that are forked later do. Returns how many have an
 * agent. */
static int enter_family(struct regions *regions, const struct program *first)
{
	pids_t family = regions->plan->inherit
				? processes_below(&(pids_t){ (pid_t *)&first->pid, 1 })
				: (pids_t){};
	struct catalog catalog = {};
	struct claim *claim = NULL;
	int entered = 0;

	for (size_t i = 0; entered >= 0 && i <= family.count; i++) {
		struct program child = {};
		const struct program *program = i ? &child : first;

		if (i)
			program_of_process(&child, &catalog, family.at[i - 1]);
		if (program_runs(program, regions->scope->language)) {
			claim = claim
					?: regions_make_claim(regions, first->pid,
							      program->objects.at[0]->path);
			if (claim)
				regions_write_plan(regions, claim);
			/* A child may end at any time. */
			entered = claim && !agents_enter(regions->agents, claim->fds, program)
					  ? entered + 1
				  : i && process_has_ended(program->pid) ? entered
									 : -1;
		}
		program_free(&child);
	}
	catalog_free(&catalog);
	free(family.at);
	return entered;
}

static bool is_named(const struct plan *plan, pid_t pid)
{
	bool named = pids_have(&plan->pids, pid);
	pids_t threads = process_threads(pid);

	EACH (tid, plan->tids)
		named |= pids_have(&threads, *tid);
	free(threads.at);
	return named;
}

int regions_start_agents(struct regions *regions)
{
	const struct scope *scope = regions->scope;

	if (!scope->running)
		regions_write_plan(regions, regions->claims.at[0]);
	EACH (program, *scope->programs) {
		int entered = program->pid && is_named(regions->plan, program->pid)
				      ? enter_family(regions, program)
				      : 1;

		if (entered < 0)
			return -1;
		if (!entered)
			return fail("process %d is no %s%s", program->pid,
				    languages[scope->language].runtime,
				    regions->plan->inherit ? ", and neither is any below it"
							   : ". For its children, add --inherit");
	}
	return agents_check(regions->agents, regions->plan, false) ? 0 : -1;
}

uint64_t regions_tend(void *self)
{
	struct regions *regions = self;

	if (!regions->agents)
		return UINT64_MAX;
	agents_check(regions->agents, regions->plan, false);
	return now_ns() + TENDING;
}

void regions_stop_agents(struct regions *regions)
{
	regions->failed = !agents_check(regions->agents, regions->plan, true);
	if (regions->scope->listed)
		*regions->scope->listed = agents_matches(regions->agents, regions->plan);
}
