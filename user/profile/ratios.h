/* Figures that follow from two events: IPC, miss rates, the share of time off the CPU. */
#pragma once

#include "profile/profile.h"

struct ratio_kind {
	const char *over, *under; /* events */
	const char *name, *key;	  /* for people, and for programs */
	const char *group;	  /* of -M, or NULL */
};

/* It ends with one that has no events. */
extern const struct ratio_kind ratio_kinds[];
/* Both events of a ratio have the same one. They end with NULL. */
extern const char *const ratio_modifiers[];

struct ratio {
	char name[48], key[48];
	int over, under; /* events */
	bool percent;	 /* is how people read it */
};

typedef ARRAY(struct ratio) ratios_t;

ratios_t ratios_of(const struct profile *profile);

/* NAN where the two events were not read for the same calls, or the second is 0. */
double ratio_of_sums(const struct histogram *over, const struct histogram *under);

static inline double ratio_value(const struct ratio *ratio, const struct row *row)
{
	return ratio_of_sums(&row->values[ratio->over], &row->values[ratio->under]);
}
