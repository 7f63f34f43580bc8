/* Figures that follow from two events: IPC, miss rates, the share of time off the CPU. */
#pragma once

#include "profile/profile.h"

struct ratio {
	char name[48];
	int over, under; /* events */
	bool percent;
};

typedef ARRAY(struct ratio) ratios_t;

ratios_t ratios_of(const struct profile *profile);

/* NAN where the two events were not read for the same calls, or the second is 0. */
double ratio_value(const struct ratio *ratio, const struct row *row);
