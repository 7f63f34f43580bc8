/* One run of any measuring command: set it up, wait through it, and take it down. */
#pragma once

#include <poll.h>
#include <sys/utsname.h>

#include "cli/child.h"
#include "cli/choices.h"
#include "process/cpu_times.h"
#include "session/audit.h"

struct disturbance {
	struct cpu_watch watch;
	struct cpu_times recent; /* of the last interval in which the target ran */
	struct workload total;
	uint64_t overhead; /* that is in it */
	uint64_t clock_step;
};

struct run {
	const struct options *options;
	struct plan plan;
	struct events events, sampled;
	struct query query;
	struct resolver resolver;
	struct targets targets;
	struct session *session;
	struct audit *audit;
	struct profile blank; /* of this run, with no rows */

	struct child child;
	ARRAY(struct pollfd)
	watched; /* input, signals, then the processes whose end ends the run */
	size_t alive, notes_shown;
	uint64_t start_at, stop_at, collected_at;
	struct disturbance disturbance;
	struct follower *follower; /* or NULL */
	struct pauses pauses;	   /* for the hooks of other sessions than `session` */
	int signal;
	bool counting, stopped;
	bool distorted;	      /* by what measuring has cost */
	const char *slowdown; /* the note that has warned of that during the run, or NULL */

	struct utsname machine;
	char *cpu, *command_path, *minimum;
	struct strings advice;
};

/* These give an exit status. Between them a command may add to the plan. */
int run_prepare(struct run *run, const struct options *options);
int run_attach(struct run *run);

/* Starts the command and the count, or with -D the wait for it. */
int run_start(struct run *run);

enum wake {
	WAKE_TIME,
	WAKE_INPUT,
	WAKE_END,
};

/* Waits until a time of now_ns(), or for input if `input` is a descriptor. */
enum wake run_wait(struct run *run, uint64_t until, int input);

/* What has happened since the last time. The caller frees it. */
struct profile run_collect(struct run *run);
void run_stop(struct run *run);

/* Puts first that the command has died of a signal, and says if it has left processes behind. */
void run_note_ending(struct run *run);
/* Adds a note for each thing that has happened to the processes, and may have cost calls. */
void run_note_processes(struct run *run);

/* disturbance.c. The second gives the time at which to call it again. */
void disturbance_start(struct run *run);
uint64_t disturbance_tend(struct run *run);
void disturbance_collect(struct run *run, struct profile *profile);

/* follow.c, likewise. */
void follower_start(struct run *run);
uint64_t follower_tend(struct run *run);
void follower_stop(struct run *run);
void follower_collect(struct run *run, struct profile *profile, uint64_t end);
void follower_free(struct follower *follower);

/* From here a signal waits to be seen. */
void run_hold_interrupt(void);
/* From here a signal ends funcstat at once, and the kernel detaches. */
void run_allow_interrupt(void);

/* Detaches, ends the command, and gives the status to exit with. */
int run_finish(struct run *run, int status);
