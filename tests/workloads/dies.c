/* Preloaded into funcstat: kills it before its DIE_AT-th step of tracing or writing to a process.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void step(void)
{
	static long steps;

	if (++steps == strtol(getenv("DIE_AT") ?: "0", NULL, 10))
		raise(SIGKILL);
}

long ptrace(int request, pid_t tid, void *address, void *data)
{
	step();
	return syscall(SYS_ptrace, request, tid, address, data);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite(int fd, const void *from, size_t size, off_t offset)
{
	step();
	return syscall(SYS_pwrite64, fd, from, size, offset);
}
