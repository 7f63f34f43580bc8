/* What has changed from one run to another, and whether that is beyond noise. */
#pragma once

#include "profile/profile.h"

enum {
	PERCENTILES = 3
};

extern const int compared_percents[PERCENTILES];

struct change {
	double old, new; /* NAN if unknown */
	bool beyond_noise;
};

struct comparison {
	const struct subject *subject;
	const struct measure *measure;
	struct change calls, at[PERCENTILES]; /* the median first */
	const labels_t *labels;
	const struct splits *splits;
};

/* By event, and then by function. */
typedef ARRAY(struct comparison) comparisons_t;

/* A row for each function, and then one for each of its values if the other run has those too. */
struct profile compare_view(const struct profile *run, const struct profile *other);
/* Expects two such views. With any `events`, only those are compared. */
comparisons_t compare_runs(const struct profile *old, const struct profile *new,
			   const struct strings *events);
/* 0.2 for a fifth more. */
double change_share(const struct change *change);
bool is_regression(const struct comparison *comparison, double allowed);
