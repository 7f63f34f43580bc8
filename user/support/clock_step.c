/* Measures the resolution of the clock. */
#include "support/clock_step.h"

#include "support/system.h"

enum {
	READINGS = 1024,
	LONGEST = 512,
	ROUNDING = 3 /* so many neighbouring values can be the same number of steps */
};

uint64_t clock_step_of(const unsigned *seen, size_t count)
{
	size_t step = 0, start = 0, clusters = 0;

	for (size_t ns = 0; ns < count; ns++) {
		if (!seen[ns])
			continue;
		if (clusters && ns - start < ROUNDING)
			continue;
		if (clusters++ && (!step || ns - start < step))
			step = ns - start;
		start = ns;
	}
	/* Steps that are no whole number of ns look up to 1 ns shorter. */
	return step > ROUNDING ? step + 1 : 1;
}

uint64_t clock_step(void)
{
	unsigned seen[LONGEST] = {};

	for (int i = 0; i < READINGS; i++) {
		uint64_t start = now_ns();

		for (volatile int delay = i % 128; delay; delay--)
			;
		uint64_t ns = now_ns() - start;

		if (ns < LONGEST)
			seen[ns]++;
	}
	return clock_step_of(seen, LONGEST);
}
