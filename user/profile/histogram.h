/* The values of one event over the calls of one row. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "buckets.h"
#include "support/array.h"

struct bucket {
	uint32_t index;
	uint64_t count;
	uint64_t untimed; /* of those */
};

enum self_kind {
	SELF_EXACT,
	SELF_ESTIMATED, /* from the totals of a tree's nodes */
	SELF_UNKNOWN,	/* as calls inside these were not timed */
};

extern const char *const self_kinds[];

/*
 * Under a budget, a timed call also stands for the untimed ones before it. They are in a histogram
 * as if they had had its value, and this is their part.
 */
struct untimed {
	uint64_t count, sum;
	int64_t rest; /* the calls that none stands for; below 0 if an earlier interval had them */
	float variance; /* of the whole sum, and so coarse that it is the same when read back */
	enum self_kind self;
};

struct histogram {
	uint64_t count, sum, min, max;
	int64_t self;	/* can stray a little out of 0..sum, by the noise of nested probes */
	int64_t floor;	/* subtracted from all calls together */
	uint64_t noise; /* a median below this cannot be told from the probes' own cost */
	uint64_t step;	/* by which its clock moves, or 0 */
	ARRAY(struct bucket) buckets; /* by index, and none empty */
	struct untimed untimed;
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* Marks all the calls of the second as untimed, and adds them. */
void histogram_add_untimed(struct histogram *into, struct histogram *untimed, double variance);
/* Brings extremes that came from outside within the buckets, which the views rely on. */
void histogram_confine(struct histogram *histogram);
void histogram_free(struct histogram *histogram);

static inline uint64_t histogram_timed(const struct histogram *histogram)
{
	return histogram->count - histogram->untimed.count;
}

static inline int64_t histogram_not_timed(const struct histogram *histogram)
{
	return (int64_t)histogram->untimed.count + histogram->untimed.rest;
}

/* These need a count above 0. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
/*
 * The median, finer than a bucket or a step of the clock: the mean of the calls that are near it.
 */
double histogram_middle(const struct histogram *histogram);
double histogram_mean(const struct histogram *histogram);
double histogram_variance(const struct histogram *histogram);
uint64_t histogram_self(const struct histogram *histogram);
/* The part of that which is of the timed calls. */
uint64_t histogram_timed_self(const struct histogram *histogram);
int64_t histogram_floor(const struct histogram *histogram);

bool histogram_is_noise(const struct histogram *histogram);

enum statistic {
	SUM,
	SELF,
	MEAN,
	MINIMUM,
	P50,
	P90,
	P99,
	MAXIMUM,
	STATISTICS
};
extern const char *const statistic_names[STATISTICS];

/* How far the total can be off for being an estimate, at 95%. */
double histogram_error(const struct histogram *histogram);

/* NAN with a count of 0. The first two are of all calls, timed or not. */
double histogram_statistic(const struct histogram *histogram, enum statistic statistic);

/* Whether the statistic cannot be told from the probes' own cost, or is too rough an estimate. */
bool histogram_is_unsure(const struct histogram *histogram, enum statistic statistic);

/* Whether the statistic would be higher, were that many more calls longer than all of these. */
bool histogram_could_rise(const struct histogram *histogram, enum statistic statistic,
			  uint64_t missing);

/* Buckets joined for display. */
struct bin {
	uint64_t lowest, highest, count;
};

typedef ARRAY(struct bin) bins_t;

/* Between which values that percentile lies. */
struct bin histogram_bounds(const struct histogram *histogram, double percent);
/* The calls with a value from `lowest` to `highest`, which are ends of buckets. */
uint64_t histogram_between(const struct histogram *histogram, uint64_t lowest, uint64_t highest);
/* At most `most` bins, fine where the calls are and with one bin for each end's outliers. */
bins_t histogram_bins(const struct histogram *histogram, unsigned most);
