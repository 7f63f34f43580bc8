/*
 * A thread that funcstat starts in a running process, to work there while the others go on. It
 * takes no signal, and ends by itself if funcstat dies.
 */
#pragma once

#include "backend/hooks/ptrace/tracee.h"

struct helper {
	struct tracee *tracee;
	pid_t tid;
	struct registers registers;
	uint64_t stub;	      /* where that is, or 0 once it has been taken away */
	const void *replaced; /* what belongs there */
	sigset_t own_mask;
};

/* Borrows one thread for one system call. Reports why it fails. */
int helper_start(struct helper *helper, struct tracee *tracee);

/* Gives a negative errno on failure. */
long helper_call(struct helper *helper, long number, const uint64_t arguments[6]);

/* A function of the process, which ends the thread. With 0 for a task it does only that. */
struct last_call {
	uint64_t entry, stack, subject, task;
	/* Runs while the helper is held after its first system call. May be NULL. */
	void (*meanwhile)(void *context);
	void *context;
};

/* Ends the helper, after that call if one is given. Gives whether the call has run to its end. */
bool helper_end(struct helper *helper, const struct last_call *call);
