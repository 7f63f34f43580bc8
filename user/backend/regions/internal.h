/* What regions.c, which switches regions on and off, shares with collect.c, which reads them. */
#pragma once

#include "backend/backend.h"
#include "backend/regions/claim.h"

/* One arena. */
struct claim {
	struct arena *arena;
	pid_t pid; /* 0 for a command and its children */
	char *object;
	struct subject *subjects[ARENA_ROWS]; /* by row, once seen */
	char *paths[ARENA_ROWS]; /* in a tree, what a row's children have as their parent */
	uint64_t ended[ARENA_ROWS];
	uint64_t tail;
	uint32_t bank;
};

struct regions {
	const struct plan *plan;
	ARRAY(struct claim *) claims;
	ARRAY(struct subject *) subjects;
	struct arena_orders *orders; /* of a command, or NULL */
	bool started, stopped;
};

struct subject *regions_subject(struct regions *regions, const char *name, const char *object);
bool regions_reached_limit(const struct regions *regions);

void claim_await_writers(const struct claim *claim, uint32_t bank);
void regions_collect(void *self, struct profile *profile);
int regions_read_stream(void *self, const struct stream_reader *reader);
void regions_status(const void *self, struct session_status *status);
