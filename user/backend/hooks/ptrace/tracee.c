/* Seizes, stops and resumes the threads of a process. */
#include "backend/hooks/ptrace/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/family.h"
#include "support/system.h"

/* How long the others wait for a thread that cannot stop yet, as one that reads a disk. */
enum {
	PATIENCE = 20 * MILLISECOND
};

static sigset_t child_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	return set;
}

static int refuse_tracing(pid_t pid)
{
	return fail("cannot trace process %d: %s. Try sudo. A native function can do without "
		    "--hook, as "
		    "probes measure it",
		    pid, strerror(errno));
}

int tracee_open(struct tracee *tracee, pid_t pid)
{
	SCOPED char *path = formatted("/proc/%d/mem", pid);

	*tracee = (struct tracee){ pid, open(path, O_RDWR | O_CLOEXEC) };
	return tracee->memory < 0 ? refuse_tracing(pid) : 0;
}

void tracee_close(struct tracee *tracee)
{
	if (tracee->memory >= 0)
		close(tracee->memory);
	free(tracee->threads.at);
}

bool tracee_read(const struct tracee *tracee, uint64_t address, void *into, size_t size)
{
	return pread(tracee->memory, into, size, (off_t)address) == (ssize_t)size;
}

/* Reading address 0 fails while there is a memory, and then gives nothing. */
bool tracee_has_lost_memory(const struct tracee *tracee)
{
	return !pread(tracee->memory, &(char){ 0 }, 1, 0);
}

void tracee_await_end(const struct tracee *tracee)
{
	uint64_t deadline = now_ns() + 50ULL * PATIENCE;

	while (!tracee_has_lost_memory(tracee) && now_ns() < deadline)
		usleep(1000);
}

bool tracee_write(const struct tracee *tracee, uint64_t address, const void *from, size_t size)
{
	int memory = tracee->writer ? tracee->writers_memory : tracee->memory;

	return pwrite(memory, from, size, (off_t)address) == (ssize_t)size;
}

void tracee_write_through(struct tracee *tracee, pid_t tid)
{
	SCOPED char *path = formatted("/proc/%d/mem", tid);

	if (tracee->writer)
		close(tracee->writers_memory);
	tracee->writer = tid;
	if (tid)
		tracee->writers_memory = open(path, O_WRONLY | O_CLOEXEC);
}

/* The status of funcstat's own command is for whoever has started it. */
static bool is_own_child(pid_t tid)
{
	SCOPED char *parent = read_field("PPid", "/proc/%d/status", tid),
		    *group = read_field("Tgid", "/proc/%d/status", tid);

	return parent && group && strtol(parent, NULL, 10) == getpid() &&
	       strtol(group, NULL, 10) == tid;
}

/* To take a stop's status would take its signal too, and lose that if funcstat died. */
static int status_of(pid_t tid)
{
	siginfo_t info = {};

	if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL))
		return THREAD_GONE;
	if (!info.si_pid || info.si_code == CLD_TRAPPED)
		return info.si_pid ? info.si_status : THREAD_RUNS;
	if (!is_own_child(tid))
		waitid(P_PID, tid, &info, WEXITED | __WALL);
	return THREAD_GONE;
}

/* Returns false if nothing has happened for a while. */
static bool await_news(void)
{
	sigset_t set = child_signal();

	return sigtimedwait(&set, NULL, &(struct timespec){ .tv_nsec = MILLISECOND }) > 0;
}

/* A first thread that has ended is not reported until all others have. */
static int await_until(pid_t tid, uint64_t deadline)
{
	int status;

	while ((status = status_of(tid)) == THREAD_RUNS && now_ns() < deadline)
		if (!await_news() && !thread_is_running(tid) && status_of(tid) < 0)
			return THREAD_GONE;
	return status;
}

int thread_await(pid_t tid)
{
	return await_until(tid, UINT64_MAX);
}

static void release(struct traced_thread *thread)
{
	if (thread->status >= 0 &&
	    ptrace(PTRACE_DETACH, thread->tid, 0, (long)signal_of(thread->status)))
		thread_await(thread->tid);
	else if (thread->status < 0)
		status_of(thread->tid);
	thread->status = THREAD_GONE;
}

static void end_pause(struct tracee *tracee)
{
	uint64_t *longest = tracee->partly ? &tracee->pauses.one_thread : &tracee->pauses.whole;

	if (tracee->held_since)
		*longest = MAX(*longest, now_ns() - tracee->held_since);
	tracee->held_since = 0;
}

static bool is_held(const struct tracee *tracee, pid_t tid)
{
	EACH (thread, tracee->threads)
		if (thread->tid == tid)
			return true;
	return false;
}

/* Returns how many it has added. Seizing stops none, so the pause begins only after it. */
static int interrupt_new(struct tracee *tracee, pid_t only)
{
	pids_t tids = process_threads(tracee->pid);
	size_t first = tracee->threads.count;
	int error = 0;

	EACH (tid, tids) {
		if (error || (only && *tid != only) || is_held(tracee, *tid))
			continue;
		if (!ptrace(PTRACE_SEIZE, *tid, 0, PTRACE_O_TRACESYSGOOD)) {
			APPEND(tracee->threads, { *tid, THREAD_RUNS });
			continue;
		}
		int cause = errno;

		error = cause != ESRCH && thread_is_running(*tid) ? cause : 0;
	}
	tracee->partly = only && tids.count > 1;
	free(tids.at);
	tracee->held_since = tracee->held_since ?: now_ns();
	for (size_t i = first; i < tracee->threads.count; i++)
		ptrace(PTRACE_INTERRUPT, tracee->threads.at[i].tid, 0, 0);
	return error ? -error : (int)(tracee->threads.count - first);
}

static void take_status(struct traced_thread *thread, uint64_t deadline)
{
	if (thread->status != THREAD_RUNS ||
	    (thread->status = await_until(thread->tid, deadline)) < 0)
		return;
	/* A stop of the whole process would have made the call fail anyway. */
	if (registers_get(thread->tid, &thread->registers) &&
	    (thread->status == (PTRACE_EVENT_STOP << 8 | SIGTRAP) || signal_of(thread->status)) &&
	    cpu_keep_waiting(&thread->registers))
		registers_set(thread->tid, &thread->registers);
}

static size_t count_running(const struct tracee *tracee)
{
	size_t count = 0;

	EACH (thread, tracee->threads)
		count += thread->status == THREAD_RUNS;
	return count;
}

static void forget_gone(struct tracee *tracee)
{
	size_t kept = 0;

	EACH (thread, tracee->threads)
		if (thread->status != THREAD_GONE)
			tracee->threads.at[kept++] = *thread;
	tracee->threads.count = kept;
}

/* Lets all run but the last to stop. Returns false if the user will not wait for it. */
static bool await_stragglers(struct tracee *tracee)
{
	while (count_running(tracee) && !is_interrupted()) {
		EACH (thread, tracee->threads)
			if (thread->status >= 0)
				release(thread);
		end_pause(tracee);
		EACH (thread, tracee->threads)
			take_status(thread, now_ns() + MILLISECOND);
	}
	return !count_running(tracee);
}

static int hold(struct tracee *tracee, pid_t only)
{
	for (int added; (added = interrupt_new(tracee, only));) {
		uint64_t deadline = now_ns() + PATIENCE;

		/* The first comes last, as its end is reported after that of the others. */
		for (size_t i = tracee->threads.count; i--;)
			take_status(&tracee->threads.at[i], deadline);
		if (!await_stragglers(tracee))
			return fail("a thread of process %d has not stopped", tracee->pid);
		forget_gone(tracee);
		if (added < 0) {
			errno = -added;
			return refuse_tracing(tracee->pid);
		}
		if (only)
			break;
	}
	return tracee->threads.count ? 0 : fail("process %d has ended", tracee->pid);
}

int tracee_stop(struct tracee *tracee, pid_t tid)
{
	sigset_t set = child_signal();

	sigprocmask(SIG_BLOCK, &set, &tracee->own_mask);
	/*
	 * Take a real-time priority, or the running threads would delay funcstat and lengthen the
	 * pause.
	 */
	tracee->urgent = sched_getscheduler(0) == SCHED_OTHER &&
			 !sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	if (!hold(tracee, tid))
		return 0;
	tracee_resume(tracee);
	return -1;
}

void tracee_resume(struct tracee *tracee)
{
	while (tracee->threads.count)
		release(&tracee->threads.at[--tracee->threads.count]);
	end_pause(tracee);
	if (tracee->urgent)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	sigprocmask(SIG_SETMASK, &tracee->own_mask, NULL);
}
