/* Reads or tries a process's seccomp filters. */
#include "backend/hooks/ptrace/seccomp.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/family.h"
#include "runtime/seccomp_filter.h"
#include "support/system.h"

bool filter_may_kill(const struct sock_filter *filter, size_t length, uint32_t arch, long number)
{
	SCOPED struct knowledge *before = xcalloc(length + 1, sizeof(*before));

	return filter_ends_badly(filter, length, arch, number, before);
}

/* Returns false if the filters cannot be read, which takes root with no filter of its own. */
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
		return formatted("could kill it for %s, which funcstat would call there", fatal);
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
