/* Two runs and what has changed between them, for diff, compare and report --base. */
#pragma once

#include "cli/options.h"
#include "profile/compare/shifts.h"

struct pair {
	struct saved runs[SIDES];
	struct profile flat[SIDES];
	comparisons_t changes;
	struct shifts shifts; /* in their place, if the runs are sampled */
	bool paired;
};

/* The names of -e. The caller frees them. */
struct strings events_asked_for(const struct options *options);

/* These report what is wrong. `paired` is for runs that were made in turns. */
int pair_compare(struct pair *pair, const struct options *options, double alpha, bool paired);
int pair_print(const struct pair *pair, const struct options *options);
void pair_free(struct pair *pair);
