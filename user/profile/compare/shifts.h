/* Which functions' own time has changed from some sampled runs to others. */
#pragma once

#include "profile/compare/compare.h"
#include "profile/sampling.h"
#include "profile/saved/saved.h"

/* Figures are means for one run. */
struct shift {
	char *name;					 /* the same in both builds */
	const struct sampled_function *functions[SIDES]; /* or NULL */
	enum state state;
	double self[SIDES], error; /* the second is the standard error of their difference */
	double calls[SIDES];	   /* or NAN */
	enum direction verdict;
};

struct shifts {
	ARRAY(struct shift) all; /* those with a verdict first, by how much they have moved */
	struct shift whole;
	const struct sampling *samplings[SIDES];
	size_t runs[SIDES];
};

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_CALLS,
	CAUSE_COST,
	CAUSE_BOTH,
};

extern const char *const cause_names[];

/* The old and the new runs outlive it. `paired` is for those that were made in turns. */
struct shifts shifts_find(const struct saved *runs, bool paired);
void shifts_free(struct shifts *shifts);
/* Whether more runs could hardly alter what leads the list. */
bool shifts_are_clear(const struct shifts *shifts);
const struct shift *shift_of(const struct shifts *shifts, const struct sampled_function *function);

/* 0.2 for a fifth more. */
static inline double shift_share(const struct shift *shift, double errors)
{
	return (shift->self[NEW] - shift->self[OLD] + errors * shift->error) / shift->self[OLD];
}

static inline bool shift_has_verdict(const struct shift *shift)
{
	return shift->verdict == LOWER || shift->verdict == HIGHER;
}

enum cause shift_cause(const struct shift *shift);
