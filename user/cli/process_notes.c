/* Says what has happened to the measured processes, where that may have cost calls. */
#include <inttypes.h>
#include <sys/param.h>

#include "cli/run.h"
#include "support/system.h"

static const char *processes(uint64_t count)
{
	return count == 1 ? "process" : "processes";
}

static bool has_breakpoints(const struct run *run)
{
	EACH (target, run->targets)
		if (target->object)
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

void run_note_processes(struct run *run)
{
	struct session_status counts = session_status(run->session);
	const struct options *options = run->options;
	struct strings *notes = &run->resolver.notes;

	if (counts.unfollowed && !options->no_inherit)
		APPEND(*notes, formatted("%" PRIu64 " child %s %s not measured%s",
					 counts.unfollowed, processes(counts.unfollowed),
					 counts.unfollowed == 1 ? "was" : "were",
					 run->plan.inherit ? ": there were too many at once"
							   : ". Add --inherit to follow them"));
	if (counts.exited && options->pids.count)
		APPEND(*notes, formatted("%" PRIu64 " measured %s ended during the run",
					 counts.exited, processes(counts.exited)));
	if (counts.calls_elsewhere)
		APPEND(*notes,
		       formatted("%" PRIu64 " call%s left out, for being outside the %s",
				 counts.calls_elsewhere,
				 counts.calls_elsewhere == 1 ? " was" : "s were",
				 !options->cgroup	     ? "CPUs of -C"
				 : CPU_COUNT(&options->cpus) ? "cgroup of -G or the CPUs of -C"
							     : "cgroup of -G"));
	note_pauses(notes, longer_pauses(counts.pauses, run->pauses));
	if (!has_breakpoints(run) || run->plan.patcher)
		return;
	if (counts.leaderless && run->resolver.confined)
		APPEND(*notes, xstrdup("the main thread ended, or another thread called exec, so "
				       "later calls may be missing. --inherit keeps them"));
	if (counts.trapped)
		APPEND(*notes,
		       formatted("%" PRIu64
				 " %s died of SIGTRAP. A program that copies its own code takes "
				 "the probes' breakpoints along, and dies of them. Turn that "
				 "copying off",
				 counts.trapped, processes(counts.trapped)));
}
