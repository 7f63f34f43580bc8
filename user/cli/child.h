/* The command after "--". It is forked early and runs only once the probes are in place. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "support/array.h"

struct child {
	pid_t pid;
	int gate; /* to let it go, and to hear if its exec failed */
	const char *name;
	bool running;
	struct rlimit files;	    /* the limit that the user set */
	struct strings environment; /* what is added to it */
	const char *user;	    /* to run it as, or NULL */
};

int child_fork(struct child *child, const char *path, char **argv, bool keep_input);
int child_release(struct child *child);

/* Waits for it, and gives its exit status. One that goes on running is sent the signal. */
int child_finish(struct child *child, int signal);

int open_pidfd(pid_t pid);
