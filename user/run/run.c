/* Runs an attached session: starts it, waits, collects and finishes. */
#include "run/internal.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "support/notes.h"
#include "support/output.h"
#include "support/system.h"

enum {
	INPUT,
	SIGNALS,
	PROCESSES
};
enum {
	CHECK_PERIOD = 10 * MILLISECOND,
	REAPING_PERIOD = 100 * MILLISECOND
};

static void show_notes(struct run *run)
{
	while (run->notes_shown < run->resolver.notes.count)
		note_show(run->resolver.notes.at[run->notes_shown++]);
}

static sigset_t ending_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGQUIT);
	/* nohup is to keep working. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

void run_hold_interrupt(void)
{
	sigset_t signals = ending_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static void watch(struct run *run)
{
	sigset_t signals = ending_signals();

	signal(SIGPIPE, SIG_IGN);
	APPEND(run->watched, { -1, POLLIN });
	APPEND(run->watched, { signalfd(-1, &signals, SFD_CLOEXEC), POLLIN });
	if (run->child.pid)
		APPEND(run->watched, { open_pidfd(run->child.pid), POLLIN });
	else
		EACH (pid, run->request->pids)
			APPEND(run->watched, { open_pidfd(*pid), POLLIN });
	for (size_t i = PROCESSES; i < run->watched.count; i++)
		run->alive += run->watched.at[i].fd >= 0;
}

static void start_counting(struct run *run)
{
	indirect_end_warm_up(run);
	disturbance_start(run);
	clock_gettime(CLOCK_REALTIME, &run->blank.started);
	run->blank.started_ns = run->collected_at = now_ns();
	run->stop_at =
		run->request->duration ? run->collected_at + run->request->duration : UINT64_MAX;
	run->counting = true;
	session_start(run->session);
}

int run_start(struct run *run)
{
	show_notes(run);
	watch(run);
	clock_gettime(CLOCK_REALTIME, &run->blank.started);
	run->blank.started_ns = now_ns();
	run->start_at = run->blank.started_ns + run->request->delay;
	indirect_start(run);
	if (run->start_at == run->blank.started_ns)
		start_counting(run);
	if (ready_file_create(run->request->ready_file))
		return EXIT_FAILURE;
	if (!run->child.pid && !run->request->duration && isatty(STDERR_FILENO) &&
	    run->request->product != PRODUCT_LIVE && !run->request->collects_often)
		note("measuring. Ctrl-C ends it");
	return run->child.pid && child_release(&run->child) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool waits_for_descendants(const struct run *run)
{
	return run->plan.command && !run->request->no_inherit &&
	       (run->request->duration || run->request->inherit);
}

static bool targets_have_ended(struct run *run)
{
	if (run->plan.command && child_reap(&run->child, !run->alive && waits_for_descendants(run)))
		return false;
	if (run->alive || (run->watched.count == PROCESSES && !run->request->tids.count))
		return false;
	/* A pidfd is for a whole process on all but the newest kernels. */
	EACH (tid, run->request->tids)
		if (!run->child.pid && thread_is_running(*tid))
			return false;
	return true;
}

static bool is_over(struct run *run, uint64_t now)
{
	return run->signal || targets_have_ended(run) ||
	       (run->counting &&
		(now >= run->stop_at || session_status(run->session).reached_limit));
}

static void sleep_until(struct run *run, uint64_t now, uint64_t until)
{
	uint64_t ns = until - MIN(until, now);
	struct timespec timeout = { (time_t)(ns / SECOND), (long)(ns % SECOND) };
	struct signalfd_siginfo received;

	/* A window that is resized interrupts it, which is input too. */
	if (ppoll(run->watched.at, run->watched.count, &timeout, NULL) < 0) {
		run->watched.at[INPUT].revents = run->watched.at[INPUT].fd >= 0 ? POLLIN : 0;
		return;
	}
	if (run->watched.at[INPUT].revents & (POLLHUP | POLLERR | POLLNVAL))
		run->signal = SIGHUP;
	if (run->watched.at[SIGNALS].revents &&
	    read(run->watched.at[SIGNALS].fd, &received, sizeof(received)) > 0)
		run->signal = (int)received.ssi_signo;
	for (size_t i = PROCESSES; i < run->watched.count; i++) {
		if (run->watched.at[i].revents) {
			close(run->watched.at[i].fd);
			run->watched.at[i].fd = -1;
			run->alive--;
		}
	}
}

static uint64_t longest_sleep(const struct run *run)
{
	if (run->request->limit || run->request->tids.count || (run->plan.command && !run->alive))
		return CHECK_PERIOD;
	return run->plan.command ? REAPING_PERIOD : SECOND;
}

/* Returns the time at which there is more to do. */
static uint64_t tend(struct run *run)
{
	uint64_t following = follower_tend(run), measuring = session_tend(run->session),
		 watching = disturbance_tend(run), finding = indirect_tend(run);

	if (run->audit)
		audit_poll(run->audit);
	return MIN(MIN(following, finding), MIN(measuring, watching));
}

enum wake run_wait(struct run *run, uint64_t until, int input)
{
	run->watched.at[INPUT] = (struct pollfd){ input, POLLIN, 0 };
	for (bool slept = false;; slept = true) {
		uint64_t now = now_ns();

		if (is_over(run, now))
			return WAKE_END;
		if (run->watched.at[INPUT].revents)
			return WAKE_INPUT;
		if (!run->counting && now >= run->start_at)
			start_counting(run);
		if (run->counting && now >= until && slept)
			return WAKE_TIME;
		uint64_t due = tend(run);

		/* The live screen would hide notes, so they wait for its end. */
		if (run->request->product != PRODUCT_LIVE)
			show_notes(run);
		uint64_t next = MIN(run->counting ? MIN(until, run->stop_at) : run->start_at,
				    MIN(due, now + longest_sleep(run)));

		sleep_until(run, now_ns(), next);
	}
}

struct profile run_collect(struct run *run)
{
	struct profile profile = profile_like(&run->blank);
	uint64_t end = run->stopped ? run->stop_at : now_ns();

	session_collect(run->session, &profile);
	if (run->counting) {
		profile.start_ns = run->collected_at - run->blank.started_ns;
		profile.duration_ns = end - run->collected_at;
	}
	follower_collect(run, &profile, end);
	run->collected_at = end;
	if (run->stopped)
		show_notes(run);
	disturbance_collect(run, &profile);
	return profile;
}

void run_stop(struct run *run)
{
	indirect_end_warm_up(run);
	run_note_ending(run);
	session_stop(run->session);
	run->stop_at = now_ns();
	run->stopped = true;
	cpu_watch_read(&run->disturbance.watch);
	if (!run->counting)
		APPEND(run->resolver.notes,
		       xstrdup(run->request->delay
				       ? "the run ended before the delay of -D had passed"
				       : "the run ended while the callees were still being found"));
	indirect_stop(run);
	follower_stop(run);
	run_note_processes(run);
	struct session_status status = session_status(run->session);

	if (run->audit)
		audit_finish(run->audit, status.hit || status.trapped);
	show_notes(run);
}

void run_allow_interrupt(void)
{
	sigset_t signals = ending_signals();

	/* Discard a signal that came late, such as the Ctrl-C that ended the command. */
	while (sigtimedwait(&signals, NULL, &(struct timespec){}) > 0)
		;
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

int run_finish(struct run *run, int status)
{
	run_allow_interrupt();
	if (!status && run->session && session_status(run->session).failed)
		status = EXIT_FAILURE;
	session_free(run->session);
	audit_free(run->audit);
	follower_free(run->follower);
	cpu_watch_free(&run->disturbance.watch);
	if (run->child.pid > 0) {
		int own = child_finish(&run->child, run->signal ?: SIGTERM);

		status = status ?: own;
	}
	symbolizer_free(run->plan.symbolizer);
	targets_free(&run->targets);
	resolver_free(&run->resolver);
	query_free(&run->query);
	events_free(&run->events);
	events_free(&run->sampled);
	profile_free(&run->blank);
	EACH (annotated, run->plan.annotated)
		free(annotated->name);
	free(run->plan.annotated.at);
	free(run->plan.confined_to.at);
	free(run->watched.at);
	free(run->cpu);
	free(run->command_path);
	free(run->minimum);
	strings_free(&run->child.environment);
	return status;
}
