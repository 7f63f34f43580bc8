/* One short measurement of what a pair of probes costs, on its stub. */
#pragma once

#include "backend/bpf/calibration_stubs.h"

struct cost_reading {
	int64_t floor;	/* what an empty call reads */
	int64_t whole;	/* what it adds, as seen from outside */
	int64_t spread; /* between single calls */
	bool known;
};

/* Fills in a reading for each value. */
void round_measure(const struct stubs *stubs, enum trap entry, enum trap exit,
		   struct cost_reading *readings);

/* Sorts the numbers, and gives the one that has that percentage of them below it. */
int64_t percentile_of(int64_t *numbers, size_t count, int percent);
