/* Says what the hooks did not reach, so that no zero stands unexplained. */
#include <fnmatch.h>

#include "hook/internal.h"
#include "support/notes.h"
#include "support/system.h"
#include "support/text.h"

enum {
	MOST_NAMED = 3
};

static bool note_unreached(const struct hooked *hooked)
{
	SCOPED_STRINGS names = {};
	SCOPED_STRINGS processes = {};
	size_t count = LOAD(hooked->memory->more_execs);

	for (int i = 0; i < HOOK_EXECS; i++) {
		const struct hook_exec *exec = &hooked->memory->execs[i];
		SCOPED char *path = xstrndup(exec->path, sizeof(exec->path));
		uint32_t pid = LOAD(exec->pid);

		if (!pid)
			continue;
		count++;
		strings_add_once(&names, xstrdup(lbasename(path)));
		APPEND(processes,
		       pid == UINT32_MAX ? xstrdup(path) : formatted("%s, process %u", path, pid));
	}
	SCOPED char *list = text_join(&names, MOST_NAMED);

	if (count)
		APPEND(*hooked->plan->notes,
		       note_with_list(
			       &processes,
			       "the hooks did not reach %zu process%s (%s), whose calls are "
			       "missing. %s",
			       count, count == 1 ? "" : "es", list,
			       hooked_attaches(hooked)
				       ? "A running process loses its hooks when it calls exec"
				       : "That happens to a static or set-uid program, with a "
					 "cleared environment, and under seccomp or ulimit -v"));
	return count;
}

const char *hook_failure_text(uint32_t failure)
{
	static const char *const failures[] = {
		[FAILED_CHANGED] = "its code in memory is not that of the file. Does a debugger or "
				   "another tool have breakpoints in it?",
		[FAILED_NO_PLACE] = "there was no room for trampolines near it",
		[FAILED_FORBIDDEN] = "a policy forbids changing code. Leave --hook out, and probes "
				     "measure it",
	};

	return failures[failure % ARRAY_SIZE(failures)] ?: "";
}

static void note_object(const struct hooked *hooked, size_t index, bool unreached)
{
	const struct object *object = hooked->objects.at[index].object;
	const struct hook_object *shared = &hooked->memory->objects[index];
	uint32_t failure = LOAD(shared->failure), installs = LOAD(shared->installs);
	bool measured = false;

	EACH (target, *hooked->plan->targets)
		measured |= target->object == object;
	if (failure)
		APPEND(*hooked->plan->notes,
		       formatted("%s could not be hooked%s, so calls are missing: %s", object->path,
				 installs ? " in some processes" : "", hook_failure_text(failure)));
	else if (measured && hooked_attaches(hooked) && installs < (hooked->processes.count ?: 1))
		APPEND(*hooked->plan->notes,
		       formatted("%s was not loaded%s when the hooks went in. Calls are missing if "
				 "it was loaded later",
				 object->path, installs ? " in all processes" : ""));
	else if (measured && !installs)
		APPEND(*hooked->plan->notes,
		       formatted("no process %sloaded %s, so none of its functions was hooked",
				 unreached ? "that they reached " : "of the command ",
				 object->path));
}

static void note_counters(const struct hooked *hooked)
{
	const struct events *events = hooked->plan->events;

	for (size_t v = 1; v < events->count; v++) {
		int error = (int)LOAD(hooked->memory->errors[v]);

		if (error)
			APPEND(*hooked->plan->notes,
			       formatted("the program could not count %s: %s. Without root, add :u "
					 "and keep kernel.perf_event_paranoid under 3",
					 events->at[v].name, strerror(error)));
	}
}

static void note_regions(const struct hooked *hooked)
{
	EACH (pattern, *hooked->plan->regions) {
		bool found = false;

		for (int i = 0; i < HOOK_REGIONS; i++) {
			const char *shared =
				hooked_at(hooked, LOAD(hooked->memory->regions[i]), ARENA_NAME);
			SCOPED char *name = shared ? xstrndup(shared, ARENA_NAME) : NULL;

			found |= name && !fnmatch(*pattern, name, 0);
		}
		if (!found)
			APPEND(*hooked->plan->notes,
			       formatted("the hooks saw no region '%s'", *pattern));
	}
}

/* Only the implementation that funcstat's own process runs may have hooks. */
static void note_tuned(const struct hooked *hooked)
{
	SCOPED_STRINGS names = {};

	EACH (target, *hooked->plan->targets)
		if (target->ifunc)
			APPEND(names, xstrdup(target->name));
	SCOPED char *list = text_join(&names, MOST_NAMED);

	if (names.count && LOAD(hooked->memory->tuned))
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

void gaps_note(const struct hooked *hooked)
{
	const struct plan *plan = hooked->plan;
	bool unreached = note_unreached(hooked);

	for (size_t i = 0; i < hooked->objects.count; i++)
		note_object(hooked, i, unreached);
	note_counters(hooked);
	note_tuned(hooked);
	note_container(hooked);
	if (plan->hooks_regions)
		note_regions(hooked);
	if (LOAD(hooked->memory->clockless))
		APPEND(*plan->notes,
		       xstrdup("a process forbade itself the clock, so its calls since "
			       "then count as missed"));
	else if (LOAD(hooked->memory->sealed) &&
		 (plan->events->count > 1 || plan->splits.count || plan->stream))
		APPEND(*plan->notes,
		       xstrdup("a process set a seccomp filter, so its hooks made no more system "
			       "calls. Counters, and the ids of new threads, may be missing"));
	if (LOAD(hooked->memory->nameless))
		APPEND(*plan->notes, formatted("%u " NAMELESS_NOTE, hooked->memory->nameless));
}
