/* The hooks that tell the runtime what the program does to its process. */
#include <fcntl.h>
#include <signal.h>

#include "runtime/hooks/internal.h"

/* The first six integer arguments of a call. */
struct arguments {
	uint64_t at[6];
};

static struct arguments arguments_of(const struct hit *hit)
{
#ifdef __x86_64__
	return (struct arguments){ { hit->first, hit->second, hit->third, hit->rcx, hit->r8,
				     hit->r9 } };
#else
	return (struct arguments){ { hit->first, hit->second, hit->third, hit->others[0],
				     hit->others[1], hit->others[2] } };
#endif
}

static int result_of(const struct hit *hit)
{
#ifdef __x86_64__
	return (int)hit->rax;
#else
	return (int)hit->first;
#endif
}

static void see_exec(long folder, uint64_t path, const uint64_t *lists, uint64_t flags)
{
	exec_begins(&(struct exec_call){ (int)folder, (const char *)path, (char *const *)lists[0],
					 (char *const *)lists[1], (int)flags });
}

static void see_system_call(uint64_t number, const uint64_t *given)
{
	/* A vfork child may have left it set. */
	local.attempt.execs = false;
	if (number == SYS_execve)
		see_exec(AT_FDCWD, given[0], given + 1, 0);
	else if (number == SYS_execveat)
		see_exec((long)given[0], given[1], given + 2, given[4]);
	else if (number == SYS_prctl)
		see_prctl((int)given[0], given[1], given[2]);
	else if (number == SYS_seccomp)
		see_seccomp(given[0], given[1], given[2]);
}

static void see_return(const struct hit *hit)
{
	if (local.attempt.execs)
		exec_forget();
	/* Where libc jumps to its error path, the result is still a negative errno. */
	if (local.attempt.seals)
		see_outcome(result_of(hit) < 0);
}

void see_signal_stack(void)
{
	stack_t stack = {};

	SYS(sigaltstack, 0, (long)&stack);
	local.signal_stack = (uintptr_t)stack.ss_sp;
	local.signal_stack_size = stack.ss_size;
}

void serve(enum hook_service service, const struct hit *hit)
{
	struct arguments given = arguments_of(hit);

	switch (service) {
	case SERVICE_EXECVE:
		see_system_call(SYS_execve, given.at);
		break;
	case SERVICE_EXECVEAT:
		see_system_call(SYS_execveat, given.at);
		break;
	case SERVICE_FEXECVE:
		see_exec((long)given.at[0], (uintptr_t) "", given.at + 1, AT_EMPTY_PATH);
		break;
	case SERVICE_PRCTL:
		see_system_call(SYS_prctl, given.at);
		break;
	case SERVICE_SYSCALL:
		see_system_call(given.at[0], given.at + 1);
		break;
	case SERVICE_RETURN:
		see_return(hit);
		break;
	case SERVICE_RAW_SECCOMP:
		seal_for_good();
		break;
	case SERVICE_FORKED:
		/*
		 * A signal handler has forked, and may return into the hook that it interrupted.
		 * Nothing shows whether a trampoline was counting.
		 */
		if ((local.busy || local.calibrating ||
		     (process.plan.tallies && !process.sealed)) &&
		    !process.unforked->number)
			results_blank();
		break;
	case SERVICE_SIGNAL_STACK:
		/*
		 * The program has just made that system call itself, so its seccomp filter allows
		 * it.
		 */
		see_signal_stack();
		break;
	default:
		serve_own(service, hit);
	}
}
