/* Log-linear buckets, 32 to an octave: the middle of one is within 1.6% of all its values. */
#pragma once

#include <linux/types.h>

enum {
	OCTAVE_BITS = 5,
	OCTAVE_BUCKETS = 1 << OCTAVE_BITS,
	OCTAVES = 64 - OCTAVE_BITS + 1,
	BUCKETS = OCTAVES * OCTAVE_BUCKETS,
};

/* BPF cannot count leading zeros, and each branch would double the verifier's work. */
static inline __u32 take_bits(__u64 *rest, __u32 step)
{
	__u64 above = -(*rest >> step);

	__asm__ volatile("" : "+r"(above));
	above = (above >> 63) * step;
	*rest >>= above;
	return above;
}

static inline __u32 bucket_of(__u64 value)
{
	__u32 shift = 0;
	__u64 rest = value >> OCTAVE_BITS;

#ifdef __bpf__
	if (__builtin_expect(rest >> 16, 0)) {
		shift = take_bits(&rest, 32);
		shift += take_bits(&rest, 16);
	}
	for (__u32 step = 8; step; step /= 2)
		shift += take_bits(&rest, step);
#else
	if (rest)
		shift = 63 - __builtin_clzll(rest);
#endif
	return shift * OCTAVE_BUCKETS + (value >> shift);
}

static inline __u32 bucket_shift(__u32 bucket)
{
	return bucket < OCTAVE_BUCKETS ? 0 : bucket / OCTAVE_BUCKETS - 1;
}

static inline __u64 bucket_lowest(__u32 bucket)
{
	return (__u64)(bucket - bucket_shift(bucket) * OCTAVE_BUCKETS) << bucket_shift(bucket);
}

static inline __u64 bucket_highest(__u32 bucket)
{
	return bucket_lowest(bucket) + ((1ULL << bucket_shift(bucket)) - 1);
}

/* What stands for the bucket's values, given the extremes of all. */
static inline __u64 bucket_middle(__u32 bucket, __u64 min, __u64 max)
{
	__u64 lowest = bucket_lowest(bucket) > min ? bucket_lowest(bucket) : min;
	__u64 highest = bucket_highest(bucket) < max ? bucket_highest(bucket) : max;

	return lowest + (highest - lowest) / 2;
}
