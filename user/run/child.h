/* The command after "--". It is forked early and runs only once the probes are in place. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "process/family.h"

enum {
	SIGNALLED = 128 /* plus the signal, is the status of one that has died of it */
};

struct child {
	pid_t pid;
	int gate; /* pipes that start it, and that report a failed exec */
	const char *name;
	pid_t spared; /* another child of funcstat, which is no descendant of it; or 0 */
	bool running, reaped;
	siginfo_t end;		    /* once it is known to have ended */
	struct rlimit files;	    /* the limit that the user set */
	struct strings environment; /* what is added to it */
	const char *user;	    /* to run it as, or NULL */
};

int child_fork(struct child *child, const char *path, char **argv, bool keep_input);
int child_release(struct child *child);

bool child_has_ended(struct child *child);
/* Those that are alive, whoever their parent has been. */
pids_t child_descendants(const struct child *child);
/*
 * Reaps the orphans that have ended. With `itself`, gives whether the command has left descendants
 * that are still alive.
 */
bool child_reap(struct child *child, bool itself);

/* Waits for it, and gives its exit status. One that goes on running is sent the signal. */
int child_finish(struct child *child, int signal);

int open_pidfd(pid_t pid);
