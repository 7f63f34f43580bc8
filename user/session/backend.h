/* A way of measuring: probes, hooks or a program's own marks. A session drives those it needs. */
#pragma once

#include "process/pauses.h"
#include "session/plan.h"

struct stream_reader {
	void (*call)(void *context, const struct traced_call *call);
	void (*occurrence)(void *context, const struct occurrence *occurrence);
	void *context;
	/* A block comes twice: with its stack when it begins, and with its length once it is over.
	 */
	void (*stint)(void *context, const struct stint *stint);
	uint64_t shows_from; /* the least time of a call whose values are wanted */
};

/* How a run is going. Each back end adds its part. */
struct session_status {
	bool reached_limit;
	bool hit;		  /* once it has stopped: any call began */
	uint64_t lost, throttled; /* rows of the stream */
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

/* What a live display can ask for while the run goes on. */
struct live_backend {
	const struct subject *(*add)(void *self, const struct target *target);
	void (*remove)(void *self, const struct subject *subject);
	void (*split)(void *self, const struct subject *subject);
	void (*focus)(void *self, const struct strings *callees);
	const hot_spots_t *(*hot_spots)(const void *self);
};

/* In the order of a run. session.h says what each does. Those that fail report why. */
struct backend {
	bool (*accepts)(const struct plan *plan);
	void *(*open)(const struct plan *plan);
	int (*attach)(void *self); /* may be NULL */
	void (*start)(void *self);
	uint64_t (*tend)(void *self); /* may be NULL */
	int (*stream)(void *self, const struct stream_reader *reader);
	void (*stop)(void *self);
	void (*collect)(void *self, struct profile *profile);
	void (*status)(const void *self, struct session_status *status);
	void (*close)(void *self);
	/* Frees all but the subjects, after `stop`. NULL if it cannot be opened again in one run.
	 */
	void (*detach)(void *self);
	int (*change_cgroup)(void *self); /* to the plan's; may be NULL */
	const struct live_backend *live;  /* or NULL */
};

extern const struct backend probe_backend, hook_backend, arena_backend;

/* Whether funcstat has put hooks into a running process, and not yet taken all of them out. */
bool process_has_hooks(pid_t pid);
