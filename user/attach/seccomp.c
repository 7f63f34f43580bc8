#include "attach/seccomp.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/family.h"
#include "support/system.h"

/* What is known of the accumulator before an instruction, over all ways to it. */
struct knowledge {
	bool reached, known;
	uint32_t value;
};

static void reach(struct knowledge *next, struct knowledge now)
{
	now.known &= !next->reached || (next->known && next->value == now.value);
	*next = now;
}

static bool jump_is_taken(const struct sock_filter *jump, uint32_t value)
{
	switch (BPF_OP(jump->code)) {
	case BPF_JEQ:
		return value == jump->k;
	case BPF_JGT:
		return value > jump->k;
	case BPF_JGE:
		return value >= jump->k;
	default:
		return value & jump->k;
	}
}

static void follow_jump(const struct sock_filter *jump, struct knowledge *here, size_t left)
{
	bool decided = here->known && BPF_SRC(jump->code) == BPF_K;

	if (BPF_OP(jump->code) == BPF_JA) {
		if (jump->k < left)
			reach(here + 1 + jump->k, *here);
		return;
	}
	if (jump->jt < left && (!decided || jump_is_taken(jump, here->value)))
		reach(here + 1 + jump->jt, *here);
	if (jump->jf < left && (!decided || !jump_is_taken(jump, here->value)))
		reach(here + 1 + jump->jf, *here);
}

static bool is_harmless(const struct sock_filter *end)
{
	uint32_t action = end->k & SECCOMP_RET_ACTION_FULL;

	return BPF_RVAL(end->code) == BPF_K &&
	       (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
		action == SECCOMP_RET_ERRNO);
}

/* Its jumps all go forward, so one pass sees every way. */
bool filter_may_kill(const struct sock_filter *filter, size_t length, uint32_t arch, long number)
{
	SCOPED struct knowledge *before = xcalloc(length + 1, sizeof(*before));

	before[0].reached = true;
	for (size_t i = 0; i < length; i++) {
		const struct sock_filter *step = &filter[i];
		bool loads = step->code == (BPF_LD | BPF_W | BPF_ABS),
		     of_number = loads && step->k == offsetof(struct seccomp_data, nr),
		     of_arch = loads && step->k == offsetof(struct seccomp_data, arch);

		if (!before[i].reached)
			continue;
		if (BPF_CLASS(step->code) == BPF_RET && !is_harmless(step))
			return true;
		if (BPF_CLASS(step->code) == BPF_JMP)
			follow_jump(step, &before[i], length - i);
		else if (BPF_CLASS(step->code) != BPF_RET)
			reach(&before[i + 1], (struct knowledge){ true, of_number || of_arch,
								  of_arch ? arch : number });
	}
	return before[length].reached;
}

/* Gives false if the filters cannot be read, which takes root with no filter of its own. */
static bool read_filters(pid_t tid, const named_calls_t *calls, const char **fatal)
{
	struct sock_filter filter[BPF_MAXINSNS];
	long length;

	for (long i = 0; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, i, filter)) > 0; i++)
		EACH (call, *calls)
			if (!*fatal &&
			    filter_may_kill(filter, length, this_cpu.audit_arch, call->number))
				*fatal = call->name;
	return length < 0 && errno == ENOENT;
}

static bool has_same(pid_t tid, const char *key, const char *file)
{
	SCOPED char *theirs = read_field(key, "/proc/%d/%s", tid, file),
		    *ours = read_field(key, "/proc/self/%s", file);

	return theirs && ours && !strcmp(theirs, ours);
}

/* A child tries each call with arguments that make it fail. */
static bool survives_here(const struct named_call *call)
{
	int status = 1;
	pid_t child = fork();

	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){});
		if (call->number != SYS_exit && call->number != SYS_rt_sigreturn)
			syscall(call->number, -1L, -1L, -1L, -1L, -1L, -1L);
		_exit(0);
	}
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

/* As many filters in the same cgroup are taken to be the same ones: those of a container. */
static bool try_as_own(pid_t tid, const named_calls_t *calls, const char **fatal)
{
	if (!has_same(tid, "Seccomp_filters", "status") || !has_same(tid, "0", "cgroup"))
		return false;
	EACH (call, *calls)
		if (!*fatal && !survives_here(call))
			*fatal = call->name;
	return true;
}

static char *danger_to(struct tracee *tracee, pid_t tid, const named_calls_t *calls, bool *as_own)
{
	SCOPED char *mode = read_field("Seccomp", "/proc/%d/status", tid),
		    *own_mode = read_field("Seccomp", "/proc/self/status");
	const char *fatal = NULL;
	bool known = false;

	if (!mode || *mode == '0' || (*as_own && has_same(tid, "Seccomp_filters", "status")))
		return NULL;
	if (*mode == '1')
		return xstrdup("is the strict one, which forbids even the clock");
	if (own_mode && *own_mode != '0') {
		known = *as_own = try_as_own(tid, calls, &fatal);
	} else if (!geteuid() && !tracee_stop(tracee, tid)) {
		known = read_filters(tid, calls, &fatal);
		tracee_resume(tracee);
	}
	if (fatal)
		return formatted("could kill it for %s, which hooks call", fatal);
	return known || !thread_is_running(tid) ? NULL
						: xstrdup("could kill it, and only root with no "
							  "filter of its own can read that");
}

char *seccomp_danger(struct tracee *tracee, const named_calls_t *calls)
{
	pids_t tids = process_threads(tracee->pid);
	char *danger = NULL;
	bool as_own = false;

	EACH (tid, tids)
		danger = danger ?: danger_to(tracee, *tid, calls, &as_own);
	free(tids.at);
	return danger;
}
