/* Says what has happened to the measured processes, where that may have cost calls. */
#include <inttypes.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "run/internal.h"
#include "support/notes.h"
#include "support/system.h"

enum {
	MOST_NAMED = 3
};

static const char *processes(uint64_t count)
{
	return count == 1 ? "process" : "processes";
}

static bool has_breakpoints(const struct run *run)
{
	EACH (target, run->targets)
		if (target_has_breakpoints(target))
			return true;
	return false;
}

static void note_pauses(struct strings *notes, struct pauses pauses)
{
	SCOPED char *more = formatted(". One thread was held for %.2f ms while the others ran",
				      (double)pauses.one_thread / MILLISECOND);

	if (pauses.whole)
		APPEND(*notes, formatted("the longest pause of a process, as the hooks went in and "
					 "came out, was %.2f ms%s",
					 (double)pauses.whole / MILLISECOND,
					 pauses.one_thread > pauses.whole ? more : ""));
}

static const char *blame(const struct run *run, int signal)
{
	bool of_code = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
		       signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS ||
		       signal == SIGABRT;

	if (!of_code)
		return "funcstat did not send that signal, and measuring does not raise it";
	if (session_has(run->session, &hook_backend))
		return "The hooks run inside it, so they can be the cause. Try it without funcstat";
	if (has_breakpoints(run))
		return "The probes can be the cause, if rarely. Try it without funcstat";
	if (run->request->regions.count)
		return "Its regions count inside it, so they can be the cause. Try it without "
		       "funcstat";
	return "funcstat changed nothing in it, so it is not the cause";
}

static char *describe_death(const struct run *run)
{
	const siginfo_t *end = &run->child.end;
	int signal = end->si_code == CLD_EXITED ? end->si_status - SIGNALLED : end->si_status;
	const char *name = lbasename(run->child.name);
	SCOPED char *spelled = sigabbrev_np(signal) ? concat("SIG", sigabbrev_np(signal), NULL)
						    : formatted("signal %d", signal);

	if (end->si_code != CLD_EXITED)
		return formatted("%s died of %s%s, so the figures are of an unfinished run. %s",
				 name, spelled,
				 end->si_code == CLD_DUMPED ? " and dumped core" : "",
				 blame(run, signal));
	if (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGSYS ||
	    signal == SIGABRT)
		return formatted(
			"%s ended with status %d, as a shell does whose child died of %s. %s", name,
			end->si_status, spelled, blame(run, signal));
	return NULL;
}

static void note_descendants(struct run *run)
{
	pids_t alive = child_descendants(&run->child);
	SCOPED_STRINGS names = {};
	SCOPED_STRINGS all = {};

	EACH (pid, alive) {
		SCOPED char *name = read_line("/proc/%d/comm", *pid);

		strings_add_once(&names, xstrdup(name ?: "?"));
		APPEND(all, formatted("%s, process %d", name ?: "?", *pid));
	}
	SCOPED char *list = text_join(&names, MOST_NAMED);

	if (alive.count)
		APPEND(run->resolver.notes,
		       note_with_list(&all,
				      "%zu %s of the command still run%s (%s), and later calls are "
				      "missing%s",
				      alive.count, processes(alive.count),
				      alive.count == 1 ? "s" : "", list,
				      run->child.reaped
					      ? ""
					      : ". With -d or --inherit, the run waits for them"));
	free(alive.at);
}

void run_note_ending(struct run *run)
{
	struct strings *notes = &run->resolver.notes;

	if (!run->plan.command || !run->child.running || !child_has_ended(&run->child))
		return;
	/* A Ctrl-C goes to the command too, and is no death to report. */
	char *death = run->signal || is_interrupted() ? NULL : describe_death(run);

	if (death) {
		note_show(death);
		APPEND(*notes, NULL);
		memmove(notes->at + 1, notes->at, (notes->count - 1) * sizeof(*notes->at));
		notes->at[0] = death;
		run->notes_shown++;
	}
	if (!run->request->no_inherit && !run->planner.scope.confined)
		note_descendants(run);
}

void run_note_processes(struct run *run)
{
	struct session_status counts = session_status(run->session);
	const struct request *request = run->request;
	struct strings *notes = &run->resolver.notes;

	if (counts.unfollowed && !request->no_inherit)
		APPEND(*notes, formatted("%" PRIu64 " child %s %s not measured%s",
					 counts.unfollowed, processes(counts.unfollowed),
					 counts.unfollowed == 1 ? "was" : "were",
					 run->plan.inherit ? ": there were too many at once"
							   : ". Add --inherit to follow them"));
	if (counts.exited && request->pids.count)
		APPEND(*notes, formatted("%" PRIu64 " measured %s ended during the run",
					 counts.exited, processes(counts.exited)));
	if (counts.calls_elsewhere)
		APPEND(*notes,
		       formatted("%" PRIu64 " call%s left out, for being outside the %s",
				 counts.calls_elsewhere,
				 counts.calls_elsewhere == 1 ? " was" : "s were",
				 !request->cgroup	     ? "CPUs of -C"
				 : CPU_COUNT(&request->cpus) ? "cgroup of -G or the CPUs of -C"
							     : "cgroup of -G"));
	note_pauses(notes, counts.pauses);
	if (!has_breakpoints(run))
		return;
	if (counts.leaderless && run->planner.scope.confined)
		APPEND(*notes, xstrdup("the main thread ended, so later calls may be missing. "
				       "--inherit keeps them"));
	if (counts.exec_gap)
		APPEND(*notes,
		       formatted("a second thread called exec, and the probes were back %.1f "
				 "ms later. Calls before that are missing. --inherit keeps them",
				 (double)counts.exec_gap / MILLISECOND));
	if (counts.trapped)
		APPEND(*notes,
		       formatted("%" PRIu64
				 " %s died of SIGTRAP. A program that copies its own code takes "
				 "the probes' breakpoints along, and dies of them. Turn that "
				 "copying off",
				 counts.trapped, processes(counts.trapped)));
}
