/* Joins funcstat's run, before any constructor of the program. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "runtime/hooks/preloaded/install.h"

enum {
	PATIENCE = 10 /* seconds, for a funcstat that has been stopped */
};

static struct hook_tally *const no_tally;

__thread struct locals local = { &no_tally, .process = UINT32_MAX };

/* musl gives a constructor no arguments, and glibc has not set this yet. */
extern char **environ __attribute__((weak));

static long count_filters(void)
{
	char status[4096];
	long fd = SYS(openat, AT_FDCWD, (long)"/proc/self/status", O_RDONLY | O_CLOEXEC);
	long size = SYS(read, fd, (long)status, sizeof(status) - 1);

	SYS(close, fd);
	status[size > 0 ? size : 0] = '\0';
	for (const char *line = status, *count; *line; line++)
		if ((count = after_prefix(line, "\nSeccomp_filters:\t")))
			return read_number(count);
	return 0;
}

static const char *next_field(const char *text)
{
	while (*text && *text++ != ':')
		;
	return text;
}

static long join_through(long socket)
{
	struct pollfd answer = { (int)socket, POLLIN };
	int fds[HOOK_MEMORIES];

	for (struct timespec left = { PATIENCE };
	     SYS(ppoll, (long)&answer, 1, (long)&left) == -EINTR;)
		;
	long error = control_receive(socket, MSG_DONTWAIT, fds);
	struct unforked *unforked = error ? NULL
					  : map_memory(0, sizeof(*unforked), PROT_READ | PROT_WRITE,
						       MAP_PRIVATE | MAP_ANONYMOUS, -1);

	error = error ?: unforked ? process_join(fds, unforked) : -ENOMEM;
	for (int i = 0; i < HOOK_MEMORIES; i++)
		SYS(close, fds[i]);
	return error;
}

/* Only funcstat's user can put a socket beside the runtime's file, so its answer can be trusted. */
static bool join(const char *variable)
{
	const char *token = next_field(variable);

	/* Up to here it makes only the system calls that the dynamic loader has just made. */
	if (count_filters() > read_number(variable))
		return false;
	long socket = control_connect(next_field(token), false);

	if (socket < 0)
		return false;
	long error = control_request_plan(socket, token, KNOCK_JOIN, 0) ?: join_through(socket);

	if (error)
		control_request_plan(socket, token, KNOCK_FAILED, (int)-error);
	SYS(close, socket);
	return !error;
}

bool thread_is_welcome(__attribute__((unused)) uint32_t tid)
{
	return true;
}

__attribute__((constructor)) static void
start(__attribute__((unused)) int count, __attribute__((unused)) char **words, char **variables)
{
	char **environment = &environ && environ ? environ : variables;
	const char *variable = find_variable(environment, HOOKS_VARIABLE "=");
	const struct hook_plan *plan = &process.plan;

	environment_restore(environment);
	if (!variable || !join(variable))
		return;
	if (find_variable(environment, "GLIBC_TUNABLES="))
		FETCH_ADD(process.run_counters->tuned, 1);
	exec_forget();
	objects_update();
	/* The program may set a filter unseen. But counters, and a name, are best taken late. */
	if (plan->values == 1 && !plan->by_thread && !plan->records)
		thread_prepare();
}
