/* The engine: a request in, a profile out. */
#pragma once

#include <poll.h>
#include <sys/utsname.h>

#include "process/cpu_times.h"
#include "run/audit.h"
#include "run/child.h"
#include "run/planner.h"

enum {
	EXIT_USAGE = 2
};

/* Takes the results of a run. Its functions return 0, or -1 once they have reported why not. */
struct receiver {
	int (*total)(void *context, struct profile *profile);
	void *context;
	int (*begin)(
		void *context); /* when nothing but the command can fail any more; may be NULL */
	int (*interval)(void *context, struct profile *profile); /* may be NULL */
};

/* A whole run. The total comes before the probes go, which can be slow. Returns the exit status. */
int run_measure(const struct request *request, const struct receiver *receiver);

struct disturbance {
	struct cpu_watch watch;
	struct cpu_times recent; /* of the last interval in which the target ran */
	struct workload total;
	uint64_t overhead; /* that is in it */
	uint64_t clock_step;
};

/* For those that take a run step by step. */
struct run {
	const struct request *request;
	struct planner planner;
	struct plan plan; /* from which each back end gets its own */
	struct events events, sampled;
	uint64_t minimums[MAX_VALUES];
	struct query query;
	struct resolver resolver;
	struct targets targets;
	struct session *session;
	struct audit *audit;
	struct profile blank; /* of this run, with no rows */

	struct child child;
	ARRAY(struct pollfd) watched; /* input, signals, then the processes whose end ends it */
	size_t alive, notes_shown;
	uint64_t start_at, stop_at, collected_at;
	struct disturbance disturbance;
	struct {
		bool warms_up;
		bool late; /* callees were found while it counted */
		uint64_t last_added;
	} indirect;
	struct follower *follower; /* or NULL */
	int signal;
	bool counting, stopped;
	const char *slowdown; /* the note that has warned of that during the run, or NULL */

	struct utsname machine;
	char *cpu, *command_path, *minimum;
};

/* These return an exit status. run_finish() follows, whatever that is. */
int run_attach(struct run *run, const struct request *request);
/* Starts the command and the count, or with a delay the wait for it. */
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
/* From here a signal ends funcstat at once, and the kernel detaches. */
void run_allow_interrupt(void);
/* Detaches, ends the command, and gives the status to exit with. */
int run_finish(struct run *run, int status);

/* While it samples: measures one more function. Returns its subject, or reports why not. */
const struct subject *run_add(struct run *run, struct object *object, uint64_t address);
/* Returns false if other functions have lost their hooks by it, and reports that. */
bool run_remove(struct run *run, const struct subject *subject);
bool run_measures(const struct run *run, const struct subject *subject);
