/* Starts a thread in a running process, and makes system calls on it. */
#include "backend/hooks/ptrace/remote_thread.h"

#include <errno.h>
#include <linux/rseq.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "process/program.h"
#include "support/system.h"

enum {
	SYSTEM_CALL_STOP = SIGTRAP | 0x80,
	CLONE_STOP = PTRACE_EVENT_CLONE << 8 | SIGTRAP,
	VFORK_STOP = PTRACE_EVENT_VFORK << 8 | SIGTRAP,
	RESTART_ALWAYS = 513,
	STUB_SIZE = 64,
	AS_A_THREAD =
		CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM
};

/* With all signals blocked, any but SIGSTOP is a fault of the thread's own. */
static bool is_fault(int status)
{
	return signal_of(status) && status != SIGSTOP;
}

static int step(pid_t tid, enum __ptrace_request how, int status)
{
	ptrace(how, tid, 0, (long)signal_of(status));
	return thread_await(tid);
}

static void aim_at_function(const struct remote_thread *remote, const struct last_call *call,
			    uint64_t task)
{
	struct registers registers = remote->registers;

	/* With no stack, it takes what is below that of the thread that it was cloned from. */
	registers.at[this_cpu.sp] =
		call->stack ?: (registers.at[this_cpu.sp] - this_cpu.red_zone) & -16;
	cpu_aim(&registers, call->entry, -1, (const uint64_t[]){ call->subject, task }, 2);
	registers_set(remote->tid, &registers);
}

/* A fault would kill the whole process, so the remote thread gives up instead. */
static bool run_to_end(const struct remote_thread *remote, const struct last_call *call)
{
	bool whole = true;

	for (int status = 0;
	     remote->tid && (status = step(remote->tid, PTRACE_CONT, status)) >= 0;) {
		if (!is_fault(status) || !call)
			continue;
		aim_at_function(remote, call, 0);
		whole = false;
		status = 0;
	}
	return whole;
}

static void run_in_place(pid_t parent, const struct last_call *call)
{
	unsigned long born = 0;

	ptrace(PTRACE_GETEVENTMSG, parent, 0, &born);
	struct remote_thread remote = { .tid = (pid_t)born };

	/* The threads that it makes are not to be traced. */
	if (thread_await(remote.tid) >= 0 && registers_get(remote.tid, &remote.registers) &&
	    !ptrace(PTRACE_SETOPTIONS, remote.tid, 0, 0))
		aim_at_function(&remote, call, call->task);
	run_to_end(&remote, call);
}

/* Runs to the end of the next system call, and gives its result. Only a vfork has a function. */
static long finish_call(pid_t tid, unsigned long *born, const struct last_call *function)
{
	for (int status = 0;
	     (status = step(tid, PTRACE_SYSCALL, status)) >= 0 && !is_fault(status);) {
		struct __ptrace_syscall_info call = {};

		if (status == CLONE_STOP)
			ptrace(PTRACE_GETEVENTMSG, tid, 0, born);
		if (status == VFORK_STOP && function)
			run_in_place(tid, function);
		if (status == SYSTEM_CALL_STOP)
			ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
		if (call.op == PTRACE_SYSCALL_INFO_EXIT && call.exit.rval != -RESTART_ALWAYS)
			return call.exit.rval;
	}
	return -ESRCH;
}

/* Brings a thread to where no signal and no system call is under way. */
static bool settle(struct traced_thread *thread)
{
	while (thread->status >= 0 && thread->status >> 8 != PTRACE_EVENT_STOP) {
		ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
		thread->status = step(thread->tid, PTRACE_CONT, thread->status);
	}
	return thread->status >= 0 && registers_get(thread->tid, &thread->registers);
}

/* The kernel would abort a restartable sequence, but by then the thread is outside it. */
static void abort_sequence(const struct tracee *tracee, pid_t tid, uint64_t *pc)
{
	struct __ptrace_rseq_configuration own = {};
	struct rseq_cs sequence;
	uint64_t current;

	ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof(own), &own);
	if (own.rseq_abi_pointer &&
	    tracee_read(tracee, own.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &current,
			sizeof(current)) &&
	    current && tracee_read(tracee, current, &sequence, sizeof(sequence)) &&
	    *pc - sequence.start_ip < sequence.post_commit_offset)
		*pc = sequence.abort_ip;
}

static bool take_state(const struct tracee *tracee, struct traced_thread *thread,
		       struct interrupted *state)
{
	uint32_t instruction = 0;

	if (!settle(thread))
		return false;
	tracee_read(tracee, thread->registers.at[this_cpu.pc], &instruction, sizeof(instruction));
	uint64_t number = cpu_pending_call(&thread->registers, instruction),
		 pc = thread->registers.at[this_cpu.pc];

	if (number) {
		thread->status = step(thread->tid, PTRACE_SYSCALL, 0);
		if (!settle(thread))
			return false;
	}
	state->registers = thread->registers;
	state->number = thread->registers.at[this_cpu.pc] == pc ? number : 0;
	abort_sequence(tracee, thread->tid, &state->registers.at[this_cpu.pc]);
	return !ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(state->mask), &state->mask);
}

/* In this order the thread restores its own state, at whichever step funcstat may die. */
static long clone_in(struct remote_thread *remote, struct traced_thread *thread,
		     struct interrupted *state, const struct last_call *in_place)
{
	words_t way_back = cpu_way_back(thread->tid, state);
	struct registers lent = state->registers;
	size_t size = way_back.count * sizeof(*way_back.at);
	unsigned long born = 0;

	lent.at[this_cpu.sp] -= this_cpu.red_zone + size;
	cpu_aim(&lent, remote->stub, SYS_clone,
		(const uint64_t[]){ AS_A_THREAD | (in_place ? CLONE_VFORK : 0), 0 }, 2);
	bool ready = tracee_write(remote->tracee, lent.at[this_cpu.sp], way_back.at, size) &&
		     tracee_write(remote->tracee, remote->stub, this_cpu.stub, this_cpu.stub_size);

	free(way_back.at);
	if (!ready)
		return -EFAULT;
	ptrace(PTRACE_SETOPTIONS, thread->tid, 0,
	       PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEVFORK);
	/*
	 * Ends the temporary mask of a call like sigsuspend, whose signal must arrive during the
	 * wait.
	 */
	ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(state->mask), &state->mask);
	registers_set(thread->tid, &lent);
	ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(uint64_t), &(uint64_t){ UINT64_MAX });
	long result = finish_call(thread->tid, &born, in_place);

	thread->status = SYSTEM_CALL_STOP;
	settle(thread);
	ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(state->mask), &state->mask);
	cpu_restore_vectors(thread->tid, state);
	registers_set(thread->tid, &state->registers);
	return born ? (long)born : result;
}

static void take_stub_away(struct remote_thread *remote)
{
	if (remote->stub)
		tracee_write(remote->tracee, remote->stub, remote->replaced, this_cpu.stub_size);
	remote->stub = 0;
}

/* The vDSO ends with its section headers or with padding, and is the same as funcstat's own. */
static int find_place_for_stub(struct remote_thread *remote)
{
	mappings_t mappings = {};

	mappings_read(&mappings, remote->tracee->pid);
	EACH (mapping, mappings) {
		if (strcmp(mapping->path, "[vdso]") != 0)
			continue;
		remote->stub = mapping->range.end - STUB_SIZE;
		remote->replaced = (const char *)getauxval(AT_SYSINFO_EHDR) +
				   (remote->stub - mapping->range.start);
	}
	mappings_free(&mappings);
	return remote->stub ? 0 : fail("process %d has ended, or has no vDSO", remote->tracee->pid);
}

/* Threads of a stopped process can still be in the stub of a funcstat that was killed. */
static void keep_stub_in_use(struct remote_thread *remote, const struct traced_thread *thread)
{
	uint8_t there[STUB_SIZE] = {};

	tracee_read(remote->tracee, remote->stub, there, sizeof(there));
	if ((thread->status & 0xff) != SIGTRAP && !memcmp(there, this_cpu.stub, this_cpu.stub_size))
		remote->replaced = this_cpu.stub;
}

int remote_thread_start(struct remote_thread *remote, struct tracee *tracee, bool alone)
{
	struct interrupted state = {};
	long tid = -ESRCH;
	sigset_t child;

	*remote = (struct remote_thread){ tracee, .alone = alone };
	if (find_place_for_stub(remote) || tracee_stop(tracee, alone ? 0 : tracee->pid))
		return -1;
	EACH (thread, tracee->threads) {
		if (thread->tid != tracee->pid || !take_state(tracee, thread, &state))
			continue;
		keep_stub_in_use(remote, thread);
		tid = clone_in(remote, thread, &state, NULL);
	}
	if (!alone)
		tracee_resume(tracee);
	free(state.vectors.at);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, &remote->own_mask);
	if (tid > 0 && thread_await(remote->tid = (pid_t)tid) >= 0 &&
	    registers_get(remote->tid, &remote->registers)) {
		tracee_write_through(tracee, remote->tid);
		return 0;
	}
	remote_thread_end(remote, NULL);
	if (tid > 0 || tid == -ESRCH)
		tracee_await_end(tracee);
	return fail("cannot start a thread in process %d: %s", tracee->pid,
		    strerror(tid > 0 ? ESRCH : (int)-tid));
}

long remote_thread_call(struct remote_thread *remote, long number, const uint64_t arguments[6])
{
	struct registers registers = remote->registers;
	unsigned long born;

	cpu_aim(&registers, remote->stub + this_cpu.remote_thread_at, number, arguments, 6);
	return registers_set(remote->tid, &registers) ? finish_call(remote->tid, &born, NULL)
						      : -ESRCH;
}

bool remote_thread_end(struct remote_thread *remote, const struct last_call *call)
{
	unsigned long born;

	if (call) {
		aim_at_function(remote, call, call->task);
		take_stub_away(remote);
	}
	if (call && call->meanwhile && !finish_call(remote->tid, &born, NULL))
		call->meanwhile(call->context);
	bool whole = run_to_end(remote, call);

	tracee_write_through(remote->tracee, 0);
	take_stub_away(remote);
	sigprocmask(SIG_SETMASK, &remote->own_mask, NULL);
	if (remote->alone)
		tracee_resume(remote->tracee);
	return whole;
}

int remote_call_in_place(struct tracee *tracee, const struct last_call *call,
			 bool (*is_safe)(const struct registers *registers, void *context))
{
	struct remote_thread remote = { tracee };
	struct interrupted state = {};
	long result = -ESRCH;
	bool safe = true;

	if (find_place_for_stub(&remote) || tracee_stop(tracee, tracee->pid))
		return -1;
	if (take_state(tracee, tracee->threads.at, &state) &&
	    (safe = is_safe(&state.registers, call->context))) {
		keep_stub_in_use(&remote, tracee->threads.at);
		tracee_write_through(tracee, tracee->pid);
		result = clone_in(&remote, tracee->threads.at, &state, call);
		take_stub_away(&remote);
		tracee_write_through(tracee, 0);
	}
	tracee_resume(tracee);
	free(state.vectors.at);
	return !safe	    ? 1
	       : result > 0 ? 0
			    : fail("cannot start a thread in process %d: %s", tracee->pid,
				   strerror((int)-result));
}
