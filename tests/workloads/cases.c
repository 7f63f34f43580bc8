/*
 * Calls whose fates are known, for every back end. Each function marks a region of its own name.
 * With an argument it calls only step(), in two rounds, and waits for the file "go" between them.
 */
#include <setjmp.h>

#include "funcstat.h"
#include "workload.h"

static jmp_buf out;
static volatile long sink;

MEASURED void inner(void)
{
	FUNCSTAT_SCOPE("inner");
	usleep(1000);
}

/* It makes that many page faults, and takes 2 ms or more. */
MEASURED void step(volatile char *pages, long faults)
{
	FUNCSTAT_SCOPE("step");
	for (long i = 0; i < faults; i++)
		pages[i * PAGE] = 1;
	inner();
	inner();
}

MEASURED void risky(long n)
{
	FUNCSTAT_SCOPE("risky");
	if (n % 3 == 0)
		longjmp(out, 1);
}

MEASURED void guard(long n)
{
	FUNCSTAT_SCOPE("guard");
	if (!setjmp(out))
		risky(n);
}

// NOLINTBEGIN(misc-no-recursion): that is what is measured
MEASURED void descend(long depth)
{
	FUNCSTAT_SCOPE("descend");
	if (depth > 1)
		descend(depth - 1);
	sink++;
}

long pong(long left);

MEASURED long ping(long left)
{
	sink++;
	return left > 1 ? pong(left - 1) : 0;
}

MEASURED long pong(long left)
{
	sink++;
	return left > 1 ? ping(left - 1) : 0;
}
// NOLINTEND(misc-no-recursion)

int main(int argc, __attribute__((unused)) char **argv)
{
	if (argc > 1) {
		step(fresh_pages(1100), 1100);
		step(fresh_pages(1300), 1300);
		while (access("go", F_OK))
			usleep(1000);
		step(fresh_pages(1203), 1203);
		return 0;
	}
	for (long i = 1; i <= 10; i++) {
		step(fresh_pages(i * 100), i * 100);
		guard(i);
	}
	descend(100);
	ping(1001);
	FUNCSTAT_SCOPE("odd [name] \xc3\xa9");
}
