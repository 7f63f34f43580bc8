/* Percentiles, merging and display bins of a histogram. */
#include "profile/histogram.h"

#include <math.h>
#include <sys/param.h>

const char *const statistic_names[STATISTICS] = { "sum", "self", "mean", "min",
						  "p50", "p90",	 "p99",	 "max" };
const char *const self_kinds[] = { "exact", "estimated", "unknown" };
static const double percents[STATISTICS] = { [P50] = 50, [P90] = 90, [P99] = 99 };

void histogram_add(struct histogram *histogram, uint64_t value)
{
	struct bucket bucket = { bucket_of(value), 1 };

	histogram_merge(histogram, &(struct histogram){ 1, value, value, value, (int64_t)value,
							.buckets = { &bucket, 1, 1 } });
}

static void merge_buckets(struct histogram *into, const struct histogram *from)
{
	typeof(into->buckets) old = into->buckets;
	size_t next = 0;

	into->buckets = (typeof(old)){};
	EACH (bucket, from->buckets) {
		while (next < old.count && old.at[next].index < bucket->index)
			APPEND(into->buckets, old.at[next++]);
		struct bucket *merged = APPEND(into->buckets, *bucket);

		if (next < old.count && old.at[next].index == bucket->index) {
			merged->count += old.at[next].count;
			merged->untimed += old.at[next++].untimed;
		}
	}
	while (next < old.count)
		APPEND(into->buckets, old.at[next++]);
	free(old.at);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	into->untimed = (struct untimed){ into->untimed.count + from->untimed.count,
					  into->untimed.sum + from->untimed.sum,
					  into->untimed.rest + from->untimed.rest,
					  into->untimed.variance + from->untimed.variance,
					  MAX(into->untimed.self, from->untimed.self) };
	if (!from->count)
		return;
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->noise = MAX(into->noise, from->noise);
	into->step = MAX(into->step, from->step);
	into->count += from->count;
	into->sum += from->sum;
	into->self = (int64_t)((uint64_t)into->self + (uint64_t)from->self);
	into->floor += from->floor;
	merge_buckets(into, from);
}

void histogram_add_untimed(struct histogram *into, struct histogram *untimed, double variance)
{
	EACH (bucket, untimed->buckets)
		bucket->untimed = bucket->count;
	untimed->untimed =
		(struct untimed){ untimed->count, untimed->sum, .variance = (float)variance };
	histogram_merge(into, untimed);
}

void histogram_confine(struct histogram *histogram)
{
	if (!histogram->buckets.count)
		return;
	uint32_t first = histogram->buckets.at[0].index,
		 last = histogram->buckets.at[histogram->buckets.count - 1].index;

	histogram->min = MIN(MAX(histogram->min, bucket_lowest(first)), bucket_highest(first));
	histogram->max = MAX(MIN(MAX(histogram->max, bucket_lowest(last)), bucket_highest(last)),
			     histogram->min);
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->buckets.at);
	*histogram = (struct histogram){};
}

/* The bucket of the call that has this share of the calls at or below it. */
static uint32_t bucket_at(const struct histogram *histogram, double percent)
{
	double rank = ceil((double)histogram->count * percent / 100);
	uint64_t seen = 0;

	EACH (bucket, histogram->buckets)
		if ((double)(seen += bucket->count) >= rank)
			return bucket->index;
	return bucket_of(histogram->max);
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
	return bucket_middle(bucket_at(histogram, percent), histogram->min, histogram->max);
}

double histogram_mean(const struct histogram *histogram)
{
	return (double)histogram->sum / (double)histogram->count;
}

double histogram_variance(const struct histogram *histogram)
{
	double sum = 0, squares = 0, count = (double)histogram->count;

	EACH (bucket, histogram->buckets) {
		double value = (double)bucket_middle(bucket->index, histogram->min, histogram->max);

		sum += value * (double)bucket->count;
		squares += value * value * (double)bucket->count;
	}
	return fmax(squares / count - sum / count * sum / count, 0);
}

double histogram_middle(const struct histogram *histogram)
{
	/* Some clocks move in steps of 10 ns or more, and exact counts need no such tolerance. */
	double median = (double)histogram_percentile(histogram, 50),
	       reach = median / 4 + (histogram->noise ? 25 : 0);
	double near = 0, near_sum = 0, far_sum = 0;

	EACH (bucket, histogram->buckets) {
		double value = (double)bucket_middle(bucket->index, histogram->min, histogram->max);
		bool is_near = fabs(value - median) <= reach;

		near += is_near ? (double)bucket->count : 0;
		*(is_near ? &near_sum : &far_sum) += value * (double)bucket->count;
	}
	/* The whole sum is exact, so the smaller part is the one to take from the buckets. */
	return (far_sum < near_sum ? fmax((double)histogram->sum - far_sum, 0) : near_sum) / near;
}

uint64_t histogram_self(const struct histogram *histogram)
{
	return MIN((uint64_t)MAX(histogram->self, 0), histogram->sum);
}

uint64_t histogram_timed_self(const struct histogram *histogram)
{
	if (!histogram->untimed.sum || !histogram->sum)
		return histogram_self(histogram);
	return (unsigned __int128)histogram_self(histogram) *
	       (histogram->sum - histogram->untimed.sum) / histogram->sum;
}

int64_t histogram_floor(const struct histogram *histogram)
{
	return llround((double)histogram->floor / (double)histogram->count);
}

bool histogram_is_noise(const struct histogram *histogram)
{
	return histogram->count && histogram_percentile(histogram, 50) < histogram->noise;
}

uint64_t histogram_between(const struct histogram *histogram, uint64_t lowest, uint64_t highest)
{
	uint32_t first = bucket_of(lowest), last = bucket_of(highest);
	uint64_t count = 0;

	EACH (bucket, histogram->buckets)
		count += bucket->index >= first && bucket->index <= last ? bucket->count : 0;
	return count;
}

static struct bin bin_of(const struct histogram *histogram, uint32_t first, uint32_t last)
{
	return (struct bin){ MAX(bucket_lowest(first), histogram->min),
			     MIN(bucket_highest(last), histogram->max),
			     histogram_between(histogram, bucket_lowest(first),
					       bucket_lowest(last)) };
}

struct bin histogram_bounds(const struct histogram *histogram, double percent)
{
	uint32_t index = bucket_at(histogram, percent);

	return bin_of(histogram, index, index);
}

static bool is_narrow(const struct bin *bin, uint64_t step)
{
	return bin->highest - bin->lowest + 1 < step;
}

/* A bin between two steps of the clock would be empty, whatever the calls took. */
static void join_narrow(bins_t *bins, uint64_t step)
{
	size_t kept = 0;

	EACH (bin, *bins) {
		struct bin *last = kept ? &bins->at[kept - 1] : NULL;
		bool is_end = bin == &bins->at[bins->count - 1];

		if (last && (is_narrow(last, step) || (is_end && is_narrow(bin, step))))
			*last = (struct bin){ last->lowest, bin->highest,
					      last->count + bin->count };
		else
			bins->at[kept++] = *bin;
	}
	bins->count = kept;
}

bins_t histogram_bins(const struct histogram *histogram, unsigned most)
{
	uint32_t min = bucket_of(histogram->min), max = bucket_of(histogram->max);
	uint32_t low = min, high = max, step = 1;
	bins_t bins = {};

	if (max - min >= most) {
		low = bucket_at(histogram, 0.5);
		high = MIN(bucket_of(bucket_lowest(bucket_at(histogram, 99)) + histogram->step),
			   max);
		most -= 2;
	}
	while (high / step - low / step >= most)
		step *= 2;
	low -= low % step;
	if (min < low)
		APPEND(bins, bin_of(histogram, min, low - 1));
	for (; low <= high; low += step)
		APPEND(bins, bin_of(histogram, low, MIN(low + step - 1, max)));
	join_narrow(&bins, histogram->step);
	if (low <= max)
		APPEND(bins, bin_of(histogram, low, max));
	join_narrow(&bins, histogram->step);
	return bins;
}

static double all_calls(const struct histogram *histogram)
{
	return (double)histogram->count + (double)histogram->untimed.rest;
}

double histogram_error(const struct histogram *histogram)
{
	double scale = all_calls(histogram) / (double)histogram->count,
	       rest = fabs((double)histogram->untimed.rest);

	return 1.96 * sqrt(scale * scale * histogram->untimed.variance +
			   (rest ? rest * scale * histogram_variance(histogram) : 0));
}

double histogram_statistic(const struct histogram *histogram, enum statistic statistic)
{
	if (!histogram->count)
		return NAN;
	double scale = all_calls(histogram) / (double)histogram->count;

	switch (statistic) {
	case SUM:
		return (double)histogram->sum * scale;
	case SELF:
		return histogram->untimed.self == SELF_UNKNOWN
			       ? NAN
			       : (double)histogram_self(histogram) * scale;
	case MEAN:
		return histogram_mean(histogram);
	case MINIMUM:
		return (double)histogram->min;
	case MAXIMUM:
		return (double)histogram->max;
	default:
		return (double)histogram_percentile(histogram, percents[statistic]);
	}
}

bool histogram_is_unsure(const struct histogram *histogram, enum statistic statistic)
{
	double calls = statistic == SUM || statistic == SELF ? all_calls(histogram) : 1,
	       value = histogram_statistic(histogram, statistic),
	       sum = histogram_statistic(histogram, SUM);

	if (statistic <= MEAN && histogram_not_timed(histogram) &&
	    4 * histogram_error(histogram) > (statistic == SELF ? value : sum))
		return true;
	/* It is the difference of two estimates. */
	if (statistic == SELF && histogram->untimed.self == SELF_ESTIMATED && value < sum / 10)
		return true;
	/* A longer call can have more of the counted calls inside, whose cost is a guess. */
	if (histogram->untimed.self != SELF_EXACT &&
	    histogram_mean(histogram) < (double)histogram->noise)
		return true;
	return value / calls < (double)histogram->noise;
}

bool histogram_could_rise(const struct histogram *histogram, enum statistic statistic,
			  uint64_t missing)
{
	if (!histogram->count || !missing || statistic == MINIMUM)
		return false;
	double percent = percents[statistic] * (1 + (double)missing / (double)histogram->count);

	return !percents[statistic] || percent > 100 ||
	       bucket_at(histogram, percent) > bucket_at(histogram, percents[statistic]) + 1;
}
