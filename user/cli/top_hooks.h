/* The functions that the user of top --hook has picked from the samples. */
#pragma once

#include "cli/run.h"

struct pick {
	struct object *object;
	uint64_t address;
	struct subject subject; /* outlives the sessions */
};

/* A process takes the hooks of one session at a time, so each change begins a new one. */
struct picks {
	ARRAY(struct pick *) all, hooked;
	struct plan plan;
	struct targets targets;
	struct tails tails;
	struct session *session; /* or NULL if none is hooked */
	struct profile ended;	 /* what earlier sessions have left to be collected */
	struct strings notes;
	const char *mishap; /* the one of those that says that hooks are lost, until it is shown */
};

/* Gives the function's subject, or NULL once it has reported why there is none. */
const struct subject *picks_add(struct picks *picks, struct run *run, struct object *object,
				uint64_t address);
/* Gives false if that is not the subject of a pick. */
bool picks_remove(struct picks *picks, struct run *run, const struct subject *subject);
/* Whether that is the subject of a pick that has no hooks. */
bool picks_have_lost(const struct picks *picks, const struct subject *subject);
/* Adds the calls that have ended since the last time. */
void picks_collect(struct picks *picks, struct profile *profile);
/* Takes all hooks out, and adds what there is to say of them to the run's notes. */
void picks_stop(struct picks *picks, struct run *run);
void picks_free(struct picks *picks);
