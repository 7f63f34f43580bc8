/*
 * A running process whose threads are stopped for a moment. If funcstat dies, the kernel lets them
 * go on, with every signal that they had.
 */
#pragma once

#include <signal.h>

#include "backend/hooks/ptrace/cpu.h"
#include "process/pauses.h"

struct traced_thread {
	pid_t tid;
	int status; /* of its stop, or one of these: */
	struct registers registers;
};

enum {
	THREAD_RUNS = -1,
	THREAD_GONE = -2
};

struct tracee {
	pid_t pid;
	int memory;
	ARRAY(struct traced_thread) threads; /* those that are held */
	pid_t writer; /* the thread that writes go through, or 0 for the first */
	int writers_memory;
	uint64_t held_since;
	bool partly; /* some of its threads are left to run */
	struct pauses pauses;
	sigset_t own_mask;
	bool urgent; /* funcstat has taken a real-time priority */
};

/* These report why they fail. */
int tracee_open(struct tracee *tracee, pid_t pid);
/* Holds one thread, or all of them if `tid` is 0. */
int tracee_stop(struct tracee *tracee, pid_t tid);

void tracee_resume(struct tracee *tracee);
void tracee_close(struct tracee *tracee);
/* True after an exit or an exec. False if the memory could not be opened. */
bool tracee_has_lost_memory(const struct tracee *tracee);
/* An exit or an exec kills the other threads first. This waits until the memory has gone too. */
void tracee_await_end(const struct tracee *tracee);

bool tracee_read(const struct tracee *tracee, uint64_t address, void *into, size_t size);
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *from, size_t size);
/* With CONFIG_PROC_MEM_FORCE_PTRACE, code can be written only through a thread that is traced. */
void tracee_write_through(struct tracee *tracee, pid_t tid);

/* Waits for a traced thread to stop, and gives its status. */
int thread_await(pid_t tid);

/* The signal that a stopped thread was about to take, or 0. */
static inline int signal_of(int status)
{
	return status > 0 && status < NSIG ? status : 0;
}
