/* What repeated runs say of a change. The unit of evidence is the run, and not the call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* One figure, from each run of the old and of the new. */
struct series {
	double *values[2];
	size_t counts[2];
	bool paired;  /* those of one index were taken one after the other */
	double error; /* by which all of them can be off alike, as a floor was subtracted */
};

struct estimate {
	double old, new;
	double least, most; /* the range of new less old */
};

/* Needs two runs of each. The range misses the truth with the chance `alpha`. */
struct estimate estimate_change(const struct series *series, double alpha);
/* The mean of those that are left without the lowest and the highest fifth. It sorts them. */
double trimmed_mean(double *values, size_t count);

/* The interim analyses of `compare`. Each spends a share of the error rate. */
bool is_time_to_look(size_t rounds);
double alpha_of_look(size_t rounds, bool last);

#define ALPHA 0.05
enum {
	FEWEST_ROUNDS = 4,
	MOST_ROUNDS = 400
};
