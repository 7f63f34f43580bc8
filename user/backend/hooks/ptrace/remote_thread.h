/*
 * A thread that funcstat starts in a running process, to work there. It takes no signal, and ends
 * by itself if funcstat dies.
 */
#pragma once

#include "backend/hooks/ptrace/tracee.h"

struct remote_thread {
	struct tracee *tracee;
	pid_t tid;
	struct registers registers;
	uint64_t stub;	      /* where that is, or 0 once it has been taken away */
	const void *replaced; /* what belongs there */
	sigset_t own_mask;
	bool alone;
};

/*
 * Borrows one thread for one system call. With `alone`, all of the program's threads are held until
 * the new one has ended. Reports why it fails.
 */
int remote_thread_start(struct remote_thread *remote, struct tracee *tracee, bool alone);

/* Returns a negative errno on failure. */
long remote_thread_call(struct remote_thread *remote, long number, const uint64_t arguments[6]);

/* A function of the process, which ends the thread. With 0 for a task it does only that. */
struct last_call {
	uint64_t entry, stack, subject, task;
	/* Runs while the remote thread is held after its first system call. May be NULL. */
	void (*meanwhile)(void *context);
	void *context;
};

/*
 * Ends the remote thread, after that call if one is given. Returns whether the call has run to its
 * end.
 */
bool remote_thread_end(struct remote_thread *remote, const struct last_call *call);

/*
 * Runs such a function in place of the first thread, with its stack and its thread-local storage.
 * The kernel keeps that thread waiting meanwhile, even if funcstat dies. Returns 1 if it has not,
 * as `is_safe` did not like where the thread was; or -1 once it has reported why not.
 */
int remote_call_in_place(struct tracee *tracee, const struct last_call *call,
			 bool (*is_safe)(const struct registers *registers, void *context));
