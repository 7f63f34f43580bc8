/* Forks, releases and reaps the measured command. */
#include "run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/diag.h"

enum {
	GRACE_MS = 1000
};

int open_pidfd(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* If funcstat ends before it says go, the gate closes and the command never runs. */
static void await_release(int gate, const char *path, char **argv, bool keep_input, int error)
{
	char go;

	if (!keep_input)
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	if (read(gate, &go, 1) == 1) {
		if (!(errno = error))
			execvp(path, argv);
		send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(EXIT_FAILURE);
}

/* Returns 0 or an errno. */
static int become(const struct passwd *user)
{
	if (initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) || setuid(user->pw_uid))
		return errno;
	/* funcstat may have capabilities without being root, and a change of user keeps those. */
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	setenv("HOME", user->pw_dir, true);
	setenv("USER", user->pw_name, true);
	setenv("LOGNAME", user->pw_name, true);
	return 0;
}

int child_fork(struct child *child, const char *path, char **argv, bool keep_input)
{
	const struct passwd *user = child->user ? getpwnam(child->user) : NULL;
	int gates[2];

	if (child->user && !user)
		return fail("there is no user named '%s'", child->user);

	child->name = argv[0];
	/* So that a daemon stays among its descendants. */
	prctl(PR_SET_CHILD_SUBREAPER, true);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gates) || (child->pid = fork()) < 0)
		return fail("cannot start %s: %s", argv[0], strerror(errno));
	close(gates[!child->pid ? 0 : 1]);
	if (!child->pid) {
		setrlimit(RLIMIT_NOFILE, &child->files);
		EACH (setting, child->environment)
			putenv(*setting);
		await_release(gates[1], path, argv, keep_input, user ? become(user) : 0);
	}
	child->gate = gates[0];
	return 0;
}

int child_release(struct child *child)
{
	int error = 0;

	if (send(child->gate, "", 1, MSG_NOSIGNAL) != 1 || read(child->gate, &error, sizeof(error)))
		return fail("cannot run %s: %s", child->name, strerror(error ?: errno));
	child->running = true;
	return 0;
}

static int status_of(const siginfo_t *end)
{
	return end->si_code == CLD_EXITED ? end->si_status : SIGNALLED + end->si_status;
}

bool child_has_ended(struct child *child)
{
	if (!child->end.si_pid)
		waitid(P_PID, child->pid, &child->end, WEXITED | WNOHANG | WNOWAIT);
	return child->end.si_pid;
}

pids_t child_descendants(const struct child *child)
{
	pids_t below = processes_below(&(pids_t){ &(pid_t){ getpid() }, 1, 1 }), alive = {};

	EACH (pid, below)
		if (*pid != child->pid && *pid != child->spared && !process_has_ended(*pid))
			APPEND(alive, *pid);
	free(below.at);
	return alive;
}

bool child_reap(struct child *child, bool itself)
{
	/* Its zombie still tells its CPU time, but hides the others from waitid(). */
	if (itself && !child->reaped && child_has_ended(child)) {
		pids_t alive = child_descendants(child);

		free(alive.at);
		child->reaped = alive.count && waitpid(child->pid, NULL, 0) > 0;
	}
	for (;;) {
		siginfo_t end = {};

		if (waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT))
			return false;
		if (!end.si_pid || end.si_pid == child->spared ||
		    (end.si_pid == child->pid && !child->reaped) || end.si_code == CLD_TRAPPED)
			return child->reaped;
		waitpid(end.si_pid, NULL, 0);
	}
}

int child_finish(struct child *child, int signal)
{
	close(child->gate);
	if (child->reaped)
		return status_of(&child->end);
	struct pollfd end = { open_pidfd(child->pid), POLLIN, 0 };

	/* One that is about to end by itself keeps its own status and output. */
	if (child->running && !poll(&end, 1, GRACE_MS)) {
		note("measuring is over, so %s is sent SIG%s", child->name, sigabbrev_np(signal));
		kill(child->pid, signal);
	}
	close(end.fd);
	waitid(P_PID, child->pid, &child->end, WEXITED);
	return status_of(&child->end);
}
