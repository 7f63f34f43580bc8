/* What regions.c, which switches regions on and off, shares with harvest.c, which reads them. */
#pragma once

#include "arena/claim.h"
#include "arena/regions.h"

struct claim {
	struct arena *arena;
	pid_t pid; /* 0 for a command and its children */
	char *object;
	struct subject *subjects[ARENA_ROWS]; /* by row, once seen */
	uint64_t ended[ARENA_ROWS];
	uint64_t tail;
	uint32_t bank;
};

struct regions {
	struct strings patterns;
	ARRAY(struct claim *) claims;
	ARRAY(struct subject *) subjects;
	const struct plan *options; /* NULL before the start */
	bool stopped;
};

struct subject *regions_subject(struct regions *regions, const char *name, const char *object);
void claim_await_writers(const struct claim *claim, uint32_t bank);
