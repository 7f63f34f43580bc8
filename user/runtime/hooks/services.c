/* The hooks that tell the runtime what the program does to its process. */
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "runtime/hooks/internal.h"

static void forget_exec(uint32_t pid)
{
	for (int i = 0; i < HOOK_EXECS; i++)
		if (LOAD(process.hooks->execs[i].pid) == pid)
			STORE(process.hooks->execs[i].pid, 0);
}

void exec_arrived(void)
{
	forget_exec(SYS(getpid));
}

/* The entry stays unless the call fails, or the new program loads the runtime. */
static void expect_exec(const char *path)
{
	uint32_t pid = process.sealed ? UINT32_MAX : SYS(getpid);

	if (!path || (process.plan.only_pid && pid != process.plan.only_pid))
		return;
	for (int i = 0; i < HOOK_EXECS; i++) {
		struct hook_exec *exec = &process.hooks->execs[i];

		if (SWAP_IF(exec->pid, 0, pid)) {
			copy_text(exec->path, path, sizeof(exec->path));
			return;
		}
	}
	FETCH_ADD(process.hooks->more_execs, 1);
}

/* A filter may kill for any system call, and the strict mode forbids the clock as well. */
static void seal(bool clockless)
{
	FETCH_ADD(process.hooks->sealed, !process.sealed);
	process.sealed = true;
	if (!clockless || process.clockless)
		return;
	process.clockless = true;
	trampolines_avoid_clock();
	FETCH_ADD(process.hooks->clockless, 1);
	STORE(*process.number, 0);
}

static void see_prctl(int option, uint64_t value)
{
	if (option == PR_SET_SECCOMP || (option == PR_SET_TSC && value == PR_TSC_SIGSEGV))
		seal(option == PR_SET_TSC || value == SECCOMP_MODE_STRICT);
}

static void see_system_call(const struct hit *hit)
{
	if (hit->first == SYS_prctl)
		see_prctl((int)hit->second, hit->third);
	if (hit->first == SYS_seccomp && (uint32_t)hit->second <= SECCOMP_SET_MODE_FILTER)
		seal((uint32_t)hit->second == SECCOMP_SET_MODE_STRICT);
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
	switch (service) {
	case SERVICE_EXEC:
		expect_exec((const char *)hit->first);
		break;
	case SERVICE_EXEC_FAILED:
		forget_exec(process.sealed ? UINT32_MAX : SYS(getpid));
		break;
	case SERVICE_PRCTL:
		see_prctl((int)hit->first, hit->second);
		break;
	case SERVICE_SYSCALL:
		see_system_call(hit);
		break;
	case SERVICE_SIGNAL_STACK:
		/* The program has just made that system call itself, so no filter minds. */
		see_signal_stack();
		break;
	default:
		serve_own(service, hit);
	}
}
