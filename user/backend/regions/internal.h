/* What regions.c, which switches regions on and off, shares with collect.c, which reads them. */
#pragma once

#include "backend/agents/agents.h"
#include "backend/regions/claim.h"

struct child_id {
	pid_t own, pid;
};

/* One arena. */
struct claim {
	struct arena *arena;
	pid_t pid;		     /* 0 for a command and its children */
	pid_t own_pid;		     /* the same in its own namespace */
	struct arena_orders *orders; /* if funcstat has made it, and then it has descriptors */
	int fds[2];
	ARRAY(struct child_id) children; /* that share it, in a container */
	char *object;
	struct named_stack *stacks[ARENA_ROWS]; /* for explain */
	struct subject *subjects[ARENA_ROWS];	/* by row, once seen */
	char *paths[ARENA_ROWS]; /* in a tree, what a row's children have as their parent */
	uint64_t ended[ARENA_ROWS];
	uint64_t tail;
	uint32_t bank;
};

struct regions {
	const struct plan *plan;
	ARRAY(struct claim *) claims;
	ARRAY(struct subject *) subjects;
	const struct scope *scope;
	struct agents *agents; /* or NULL */
	uint64_t overhead;
	bool started, stopped, failed, lacks_states;
};

struct subject *regions_subject(struct regions *regions, const char *name, const char *object);
struct claim *regions_add_claim(struct regions *regions, struct arena *arena, pid_t pid,
				const char *object);
/* Returns NULL once it has reported why not. */
struct claim *regions_make_claim(struct regions *regions, pid_t pid, const char *object);
/* An agent needs it as it starts, which can be long before the run does. */
void regions_write_plan(const struct regions *regions, const struct claim *claim);
bool regions_reached_limit(const struct regions *regions);

void claim_await_writers(const struct claim *claim, uint32_t bank);
void regions_collect(void *self, struct profile *profile);
int regions_read_stream(void *self, const struct stream_reader *reader);
void regions_status(const void *self, struct session_status *status);

/* The id that funcstat sees for a process that writes to the arena. */
pid_t claim_pid(struct claim *claim, uint32_t own);
struct subject *claim_subject(struct regions *regions, struct claim *claim, uint32_t row);

/* agents.c: in place of the programs' own arenas. The first two report why they fail. */
int regions_open_agents(struct regions *regions);
int regions_start_agents(struct regions *regions);
uint64_t regions_tend(void *self);
void regions_stop_agents(struct regions *regions);

/* states.c: for explain, passes on a record that has the two values of ARENA_STATES. */
void regions_explain(struct regions *regions, struct claim *claim, struct traced_call *call,
		     const struct stream_reader *reader);
