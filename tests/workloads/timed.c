/*
 * timed CALLS [ROUNDS [RARE]]: prints the median nanoseconds of a call of mix(), by its own clock.
 * One call in 20 makes RARE rounds.
 */
#include <signal.h>
#include <time.h>

#include "workload.h"

enum {
	BATCH = 20
};

MEASURED unsigned long mix(unsigned long x, long rounds)
{
	for (long i = 0; i < rounds; i++) {
		x = x * 6364136223846793005UL + 1;
		__asm__("" : "+r"(x));
	}
	return x;
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
	long batches = number(argc, argv, 1, BATCH) / BATCH, rounds = number(argc, argv, 2, 1000);
	long rare = number(argc, argv, 3, rounds), *lengths = calloc(batches, sizeof(long));
	unsigned long x = 1;

	/* As in most real programs, this rules a uretprobe out. */
	signal(SIGTERM, _exit);
	await_probes();
	for (long i = 0; i < batches; i++) {
		lengths[i] = -now();
		for (int call = 0; call < BATCH; call++)
			x = mix(x, call ? rounds : rare);
		lengths[i] += now();
	}
	qsort(lengths, batches, sizeof(long), compare);
	long median = lengths[batches / 2];

	printf("%.1f\n", (double)median / BATCH);
	free(lengths);
}
