/* Estimates the slowdown from CPU times and the cost of measuring. */
#include "profile/workload.h"

#include <math.h>
#include <sys/param.h>

#include "support/system.h"

enum {
	NEGLIGIBLE = 50 * MILLISECOND
};

/* A cost that is known within a few percent cannot tell a slowdown of 10 from one of 50. */
#define HIGHEST_KNOWN 8.0

struct workload workload_of(uint64_t duration, uint64_t ran, uint64_t waited, uint64_t cost)
{
	double stretch = ran ? 1 + (double)waited / (double)ran : 1;

	return (struct workload){ MAX(duration, ran + waited), (uint64_t)((double)cost * stretch),
				  waited };
}

void workload_merge(struct workload *into, const struct workload *from)
{
	into->ns += from->ns;
	into->measuring_ns += from->measuring_ns;
	into->cpu_wait_ns += from->cpu_wait_ns;
	into->is_low |= from->is_low;
}

struct slowdown slowdown_of(const struct workload *workload)
{
	double all = (double)workload->ns, own = all - (double)workload->measuring_ns;

	if (!workload->ns)
		return (struct slowdown){ NAN };
	return own * HIGHEST_KNOWN < all ? (struct slowdown){ HIGHEST_KNOWN * 0.75, true, true }
					 : (struct slowdown){ all / own, workload->is_low };
}

bool slowdown_is_notable(const struct workload *workload)
{
	return workload->ns && workload->measuring_ns > MAX(workload->ns / 10, NEGLIGIBLE);
}

bool cpu_wait_is_notable(const struct workload *workload)
{
	return workload->cpu_wait_ns > MAX(workload->ns / 10, NEGLIGIBLE);
}
