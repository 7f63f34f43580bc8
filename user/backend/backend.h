/* A way of measuring: probes, hooks or a program's own marks. */
#pragma once

#include "backend/plan.h"
#include "decode/code.h"
#include "process/languages.h"
#include "process/pauses.h"

/* What a run can ask for that not every back end does. */
enum need {
	NEED_ALL_PROCESSES,
	NEED_KERNEL_EVENTS, /* samples, branches or switches */
	NEED_CPU_OR_CGROUP,
	NEED_CALLERS,
	NEED_OFF_CPU,
	NEED_STACKS,
	NEED_BUDGET,
	NEED_ALL_TIMES, /* of the calls that count, although there is a budget */
	NEED_RETURN_MODE,
	NEED_VALUES,
	NEED_KEYS,
	NEEDS
};

/* What is known before the targets are. */
struct scope {
	const programs_t *programs;
	bool running;	 /* they are, and none is a command that funcstat is about to start */
	bool confined;	 /* no other process is to get probes */
	bool only_lists; /* nothing will be measured, so each span is tried by itself */
	enum return_mode returns;
	enum language language;	     /* whose functions the regions are */
	struct strings *listed;	     /* takes their names, in a run that measures none; or NULL */
	struct strings *environment; /* takes "NAME=VALUE" for that command, or is NULL */
};

struct stream_reader {
	void (*call)(void *context, const struct traced_call *call);
	void (*occurrence)(void *context, const struct occurrence *occurrence);
	void *context;
	/* A block comes twice: with its stack when it begins, and with its length once it is over.
	 */
	void (*slice)(void *context, const struct slice *slice);
	uint64_t shows_from; /* the least time of a call whose values are wanted */
};

/* How a run is going. Each back end adds its part. */
struct session_status {
	bool reached_limit;
	bool failed; /* once it has stopped: it has said why it has no results for a target */
	bool overhead_is_low;
	bool hit;		  /* once it has stopped: any call began */
	uint64_t lost, throttled; /* rows of the stream */
	uint64_t waited;	  /* ns for which targets have, as the stream was full */
	uint64_t lost_places;	  /* samples and switches of explain */
	uint64_t overhead;	  /* ns that the calls collected so far have cost, */
	uint64_t tail_overhead;	  /* and how much of that was for following tail calls */
	uint64_t slowed;	  /* ns for which measuring has taken most of a CPU or a thread */
	uint64_t exec_gap;   /* ns from an exec by a second thread until its probes were back */
	uint64_t unfollowed; /* child processes */
	uint64_t exited, trapped; /* measured processes; the second died of SIGTRAP */
	uint64_t leaderless;	  /* those that went on without their first thread */
	uint64_t calls_elsewhere; /* outside -C or -G */
	struct pauses pauses;
};

/* A function that an indirect call at that level of --callees has gone to. */
struct destination_found {
	struct object *object; /* NULL in the kernel */
	uint64_t address;
	unsigned level;
	struct destination key; /* its address in its process */
};

typedef ARRAY(struct destination_found) destinations_t;

/* What only probes do, while the run goes on. */
struct live_backend {
	const struct subject *(*add)(void *self, const struct target *target);
	void (*remove)(void *self, const struct subject *subject);
	/* Splits one subject by thread, or with NULL none. */
	void (*split)(void *self, const struct subject *subject);
	/* Samples go to the callers of that chain of functions, innermost first, if it has any. */
	void (*focus)(void *self, const struct strings *callees);
	/* Whether `collect` also brings a sampling, with whole stacks. */
	void (*sample_stacks)(void *self, bool wanted);
	/* The samples that the last `collect` brought. */
	const hot_spots_t *(*hot_spots)(const void *self);
	int (*change_cgroup)(void *self); /* once the plan's descriptor is of another */
	/* Those that are new since the last time. The caller frees the list. */
	destinations_t (*destinations)(void *self);
	size_t (*add_callees)(void *self, const struct targets *targets); /* returns how many */
	/* Says that the callees of a function have probes now. Its key may be 0. */
	void (*open_up)(void *self, const struct destination_found *function);
	void (*begin_anew)(void *self); /* once the results so far have been thrown away */
};

/* In the order of a run. Those that fail report why. */
struct backend {
	const char *verb, *participle;
	const char *cannot[NEEDS]; /* why not, as a sentence; or NULL if it can */

	void *(*open)(const struct scope *scope);
	/* These fill in a function's sites, and return NULL or why it cannot take that function. */
	const char *(*place)(void *self, struct target *target, const struct function_code *code);
	const char *(*place_exits)(void *self, struct target *target,
				   const struct function_code *code);
	/* The same for a span, which has its sites already. NULL if it can take any. */
	const char *(*place_span)(void *self, const struct target *target);
	/* The plan outlives it. Nothing counts before `start`. */
	int (*attach)(void *self, const struct plan *plan);
	void (*start)(void *self);
	uint64_t (*tend)(void *self); /* returns the time at which to call it again; may be NULL */
	int (*stream)(void *self, const struct stream_reader *reader); /* returns the rows read */
	void (*stop)(void *self);
	/* Adds the calls that have ended since the last time and, once stopped, the others. */
	void (*collect)(void *self, struct profile *profile);
	void (*status)(const void *self, struct session_status *status);
	void (*close)(void *self);
	const struct live_backend *live; /* or NULL */
};

extern const struct backend probe_backend, hook_backend, region_backend;

/* Whether hooks are likely to take a function that has been placed for probes. */
bool hooks_would_take(const struct target *target, bool running);
/* Whether funcstat has put hooks into a running process, and not yet taken all of them out. */
bool process_has_hooks(pid_t pid);

/* These are for the records that a program writes, in which anything can be. */
static inline uint64_t tree_of_thread(const struct call_record *record)
{
	return (uint64_t)record->pid << 32 | record->tid;
}

static inline enum role role_in_process(const struct plan *plan, const struct call_record *record)
{
	return (plan_traces_trees(plan) || plan->explains) &&
			       (record->role == ROLE_INNER || record->role == ROLE_COUNT)
		       ? record->role
		       : ROLE_ROW;
}
