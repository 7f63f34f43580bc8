/* What has changed from one run to another, and whether that is beyond noise. */
#pragma once

#include "profile/ratios.h"

/* The figures that are compared. */
enum compared {
	OF_P50,
	OF_P90,
	OF_P99,
	PERCENTILES,
	OF_MEAN = PERCENTILES,
	OF_TOTAL,
	OF_CALLS,
	COMPARED
};

extern const char *const compared_names[COMPARED];

/* A change within this share, up or down, is none. */
#define SAME_WITHIN 0.02

extern const int compared_percents[PERCENTILES];

enum side {
	OLD,
	NEW,
	SIDES
};

enum direction {
	UNSURE,
	LOWER,
	HIGHER,
	SAME,
};

extern const char *const direction_names[];

struct change {
	double old, new; /* NAN if unknown */
	bool beyond_noise;
	bool is_noise[SIDES];  /* so that a share of it would mean nothing */
	double low, high;      /* the range of that share, or NAN */
	double typical[SIDES]; /* what it is a share of: as `old` and `new`, but of one run */
	enum direction verdict;
};

struct comparison {
	const struct subject *subject;
	const struct measure *measure;
	struct change at[COMPARED];
	const labels_t *labels;
	const struct splits *splits;
	const struct histogram *values[SIDES];
	size_t runs[SIDES]; /* that it is judged by, or 0 if it goes by the calls */
	enum compared
		lead; /* the figure that says most: the median, unless another has changed more */
	enum direction verdict; /* on that */
	struct ratio ratio;	/* that has this event over another, if it has a name */
	struct change of_ratio;
};

/* By event, and then by function. */
typedef ARRAY(struct comparison) comparisons_t;

struct method {
	const struct strings *events; /* with any, only those are compared */
	double alpha;		      /* the chance that any of all the ranges misses */
	bool paired;		      /* the runs were made in turns */
};

/* A row for each function, and then one for each of its values if the other run has those too. */
struct profile compare_view(const struct profile *run, const struct profile *other);
/* Expects two such views, which must outlive the list. */
comparisons_t compare_runs(const struct profile *old, const struct profile *new,
			   struct method method);
/* 0.2 for a fifth more. NAN if either figure is noise. */
double change_share(const struct change *change);
bool is_regression(const struct change *change, double allowed);
/* Whether it is no regression, but may be hiding one. */
bool is_undecided(const struct change *change, double allowed);
/* The standard deviation of a row's median from run to run, as a share; or NAN. */
double spread_between_runs(const struct profile *profile, const struct row *row, size_t v);
