#include "harness.h"

#include <math.h>

#include "profile/histogram.h"
#include "support/clock_step.h"

enum {
	ROUNDS = 200,
	MOST_VALUES = 500
};

/* Of every size, as often as any other. */
static uint64_t random_value(uint64_t *seed, int most_bits)
{
	int bits = 1 + (int)(next_random(seed) % most_bits);

	return next_random(seed) >> (64 - bits);
}

TEST(buckets_tile_all_numbers)
{
	assert_int_equal(bucket_lowest(0), 0);
	assert_int_equal(bucket_highest(BUCKETS - 1), UINT64_MAX);
	for (uint32_t bucket = 0; bucket < BUCKETS; bucket++) {
		assert_int_equal(bucket_of(bucket_lowest(bucket)), bucket);
		assert_int_equal(bucket_of(bucket_highest(bucket)), bucket);
		if (bucket)
			assert_int_equal(bucket_lowest(bucket), bucket_highest(bucket - 1) + 1);
	}
	assert_int_equal(bucket_lowest(bucket_of(3900)), 3840);
	assert_int_equal(bucket_highest(bucket_of(3900)), 3903);
}

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void check_bins(const struct histogram *histogram, unsigned most)
{
	bins_t bins = histogram_bins(histogram, most);
	uint64_t calls = 0, next = histogram->min;

	assert_in_range(bins.count, 1, most);
	EACH (bin, bins) {
		assert_int_equal(bin->lowest, next);
		assert_true(bin->highest >= bin->lowest);
		next = bin->highest + 1;
		calls += bin->count;
	}
	assert_int_equal(next - 1, histogram->max);
	assert_int_equal(calls, histogram->count);
	free(bins.at);
}

TEST(merged_histograms_agree_with_sorted_values)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint64_t seed = round, values[MOST_VALUES], sum = 0;
		size_t count = 1 + next_random(&seed) % MOST_VALUES;
		struct histogram halves[2] = {};

		for (size_t i = 0; i < count; i++) {
			sum += values[i] = random_value(&seed, 1 + (int)round % 54);
			histogram_add(&halves[next_random(&seed) % 2], values[i]);
		}
		histogram_merge(halves, &halves[1]);
		qsort(values, count, sizeof(*values), compare_values);
		assert_int_equal(halves->count, count);
		assert_int_equal(halves->sum, sum);
		assert_int_equal(halves->min, values[0]);
		assert_int_equal(halves->max, values[count - 1]);
		for (size_t percent = 1; percent <= 100; percent++) {
			uint64_t truth = values[(count * percent + 99) / 100 - 1];

			assert_in_range(histogram_percentile(halves, (double)percent),
					truth - truth / 50, truth + truth / 50);
		}
		check_bins(halves, 4 + round % 20);
		histogram_free(&halves[0]);
		histogram_free(&halves[1]);
	}
}

TEST(an_outlier_does_not_flatten_the_bins)
{
	struct histogram histogram = {};

	for (int i = 0; i < 1000; i++)
		histogram_add(&histogram, 20 + i % 10);
	histogram_add(&histogram, 1000000);
	bins_t bins = histogram_bins(&histogram, 18);

	assert_int_equal(bins.count, 11);
	assert_int_equal(bins.at[9].count, 100);
	assert_int_equal(bins.at[10].count, 1);
	free(bins.at);
	histogram_free(&histogram);
}

TEST(no_bin_is_narrower_than_a_step_of_the_clock)
{
	for (uint64_t step = 4; step <= 50; step++) {
		struct histogram histogram = { .step = step };

		for (uint64_t i = 0; i < 1000; i++)
			histogram_add(&histogram, step * (2 + i % 5));
		histogram_add(&histogram, 100000);
		bins_t bins = histogram_bins(&histogram, 18);

		EACH (bin, bins) {
			assert_true(bin->highest - bin->lowest + 1 >= step);
			assert_true(bin->count || bin->lowest > 6 * step);
		}
		assert_int_equal(bins.at[bins.count - 1].count, 1);
		free(bins.at);
		histogram_free(&histogram);
	}
}

TEST(the_step_of_a_clock_is_found_from_its_readings)
{
	static const double steps[] = { 10, 16, 41.67 };
	unsigned seen[512];

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		memset(seen, 0, sizeof(seen));
		for (int ticks = 1; ticks < 10; ticks++)
			seen[(int)(ticks * steps[i])] = seen[(int)(ticks * steps[i] + 0.99)] = 5;
		assert_in_range(clock_step_of(seen, ARRAY_SIZE(seen)), steps[i], steps[i] + 1.5);
	}
	memset(seen + 20, 1, 100 * sizeof(*seen));
	assert_int_equal(clock_step_of(seen, ARRAY_SIZE(seen)), 1);
}
