/* Says what the hooks did not reach, so that no zero stands unexplained. */
#include <errno.h>
#include <inttypes.h>

#include "backend/hooks/internal.h"
#include "counter/counter.h"
#include "support/text.h"

const char *hook_failure_text(uint32_t failure)
{
	static const char *const failures[] = {
		[FAILED_CHANGED] = "its code in memory is not that of the file. Does a debugger or "
				   "another tool have breakpoints in it?",
		[FAILED_NO_PLACE] = "there was no room for trampolines near it",
		[FAILED_FORBIDDEN] = "a policy forbids changing code. Leave --hook out, and probes "
				     "measure it",
		[FAILED_FILTERED] = "it was loaded under a seccomp filter that could kill for that",
		[FAILED_LATE] = "it was loaded at the moment when the hooks went in",
	};

	return failures[failure % ARRAY_SIZE(failures)] ?: "";
}

static void note_object(const struct hooked *hooked, size_t index, bool unreached)
{
	const struct object *object = hooked->objects.at[index].object;
	uint32_t failure = LOAD(hooked->run_counters->objects[index].failure),
		 installs = LOAD(hooked->run_counters->objects[index].installs);
	bool measured = false;

	EACH (target, *hooked->plan->targets)
		measured |= target->object == object;
	/* A debugger has a breakpoint of its own where the loader tells of libraries. */
	if (failure && !measured && starts_with(lbasename(object->path), "ld-"))
		APPEND(*hooked->plan->notes,
		       formatted("libraries that a process loaded later have no hooks, as %s could "
				 "not "
				 "be hooked: %s",
				 lbasename(object->path), hook_failure_text(failure)));
	else if (failure)
		APPEND(*hooked->plan->notes,
		       formatted("%s could not be hooked%s, so calls are missing: %s", object->path,
				 installs ? " in some processes" : "", hook_failure_text(failure)));
	else if (measured && hooked->misses_libraries && installs < (hooked->processes.count ?: 1))
		APPEND(*hooked->plan->notes,
		       formatted("%s was not loaded%s when the hooks went in. Calls are missing if "
				 "it was loaded later",
				 object->path, installs ? " in all processes" : ""));
	else if (measured && !installs)
		APPEND(*hooked->plan->notes,
		       formatted("no process %sloaded %s, so none of its functions was hooked",
				 unreached		   ? "that they reached "
				 : hooked_attaches(hooked) ? ""
							   : "of the command ",
				 object->path));
}

static void note_counters(const struct hooked *hooked)
{
	const struct events *events = hooked->plan->events;

	if (LOAD(hooked->run_counters->errors[0]))
		APPEND(*hooked->plan->notes, xstrdup(UNMAPPED_NOTE));
	for (size_t v = 1; v < events->count; v++) {
		int error = (int)LOAD(hooked->run_counters->errors[v]);

		if (error)
			APPEND(*hooked->plan->notes,
			       formatted("the program could not count %s: %s", events->at[v].name,
					 counter_own_problem(error)));
	}
}

static void note_regions(const struct hooked *hooked)
{
	size_t at = 0;

	EACH (pattern, *hooked->plan->regions) {
		if (!hooked->run_counters->matched[at])
			APPEND(*hooked->plan->notes,
			       formatted("the hooks saw no region '%s'",
					 *pattern + (**pattern == *INSIDE_MARK)));
		at += strlen(*pattern) + 1;
	}
}

static void note_unattached(const struct hooked *hooked)
{
	uint32_t count = LOAD(hooked->run_counters->unattached);
	int error = (int)LOAD(hooked->run_counters->unattached_error);

	if (count)
		APPEND(*hooked->plan->notes,
		       formatted("%u child process%s could not hand in results, so only the number "
				 "of "
				 "calls is known: %s",
				 count, count == 1 ? "" : "es",
				 !error ? "a seccomp filter forbids that"
				 : error == ECONNREFUSED
					 ? "funcstat cannot be reached from their namespaces"
					 : error_text(error)));
}

/* Only the implementation that funcstat's own process runs may have hooks. */
static void note_tuned(const struct hooked *hooked)
{
	SCOPED_STRINGS names = {};

	EACH (target, *hooked->plan->targets)
		if (target->ifunc)
			APPEND(names, xstrdup(target->name));
	SCOPED char *list = text_join(&names, MOST_NAMED);

	if (names.count && LOAD(hooked->run_counters->tuned))
		APPEND(*hooked->plan->notes,
		       formatted("calls of %s may be missing: GLIBC_TUNABLES can give a process "
				 "another implementation than the hooked one",
				 list));
}

static void note_container(const struct hooked *hooked)
{
	const struct plan *plan = hooked->plan;
	bool foreign = false;

	EACH (pid, hooked->processes)
		foreign |= own_id(*pid) != *pid;
	if (foreign && (plan->stream || (!plan->split_on_demand && (hooked->settings.by_thread ||
								    hooked->settings.by_process))))
		APPEND(*plan->notes, xstrdup("the ids of threads and processes are those inside "
					     "their container"));
}

void coverage_note(const struct hooked *hooked)
{
	const struct plan *plan = hooked->plan;
	bool unreached = execs_note(hooked);

	if (!hooked_run_counters(hooked)) {
		APPEND(*plan->notes, xstrdup("a process overwrote the tally of the hooks, so the "
					     "calls that were not measured are unknown"));
		return;
	}
	note_unattached(hooked);
	for (size_t i = 0; i < hooked->objects.count; i++)
		note_object(hooked, i, unreached);
	note_counters(hooked);
	note_tuned(hooked);
	note_container(hooked);
	if (plan->regions->count)
		note_regions(hooked);
	if (LOAD(hooked->run_counters->clockless))
		APPEND(*plan->notes,
		       xstrdup("a process forbade itself the clock, so its calls since "
			       "then count as missed"));
	else if (LOAD(hooked->run_counters->sealed) &&
		 (plan->events->count > 1 || plan->splits.count || plan->stream))
		APPEND(*plan->notes,
		       xstrdup("a process set a seccomp filter, so its hooks made no more system "
			       "calls. Counters, and the ids of new threads, may be missing"));
	if (LOAD(hooked->run_counters->nameless))
		APPEND(*plan->notes, formatted("%" PRIu64 " " NAMELESS_NOTE,
					       (uint64_t)LOAD(hooked->run_counters->nameless)));
}
