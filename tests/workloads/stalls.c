/* stalls MICROSECONDS: eight threads serve quick requests for ever, and one in 40 takes that long.
 */
#include "workload.h"

static long stall;

MEASURED void serve(long number)
{
	usleep(number % 40 ? 20 : stall);
	__asm__ volatile("");
}

static void *work(void *index)
{
	usleep((long)index * stall / 8);
	for (long i = (long)index * 5;; i++)
		serve(i);
	return NULL;
}

int main(int argc, char **argv)
{
	stall = number(argc, argv, 1, 80000);
	await_probes();
	run_threads(8, work);
}
