/* How the measured processes spent their time, which tells how much measuring has slowed them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct workload {
	/* The run's length, or more if their threads together ran or waited longer; 0 if unknown.
	 */
	uint64_t ns;
	uint64_t measuring_ns; /* of that, with the waits for a CPU that it has caused */
	uint64_t cpu_wait_ns;  /* ready to run, while others had the CPUs */
	bool is_low;	       /* only a part of what measuring costs is known */
};

struct slowdown {
	double factor; /* NAN if unknown */
	bool low;      /* it is a lower bound */
	bool is_rough; /* what is left without measuring is within the error of its cost */
};

/* `ran` and `waited` are sums over the threads, and `cost` is what calibration gives. */
struct workload workload_of(uint64_t duration, uint64_t ran, uint64_t waited, uint64_t cost);
void workload_merge(struct workload *into, const struct workload *from);
struct slowdown slowdown_of(const struct workload *workload);
bool slowdown_is_notable(const struct workload *workload);
bool cpu_wait_is_notable(const struct workload *workload);
