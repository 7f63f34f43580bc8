/* ways [CALLS]: branches and callees with known counts. Comments at a line's end are labels. */
#include "workload.h"

static volatile long sink;

MEASURED void left(void)
{
	sink++;
}

MEASURED void right(void)
{
	sink--;
}

static void (*volatile const sides[])(void) = { left, right, right, right };

MEASURED void turn(long n)
{
	if (n % 10 >= 7) /* thirty */
		usleep(n == 19 ? 300000 : 0);
	sides[n % 4](); /* indirect */
	sink++;
}

MEASURED void touch(volatile char *page)
{
	*page = 1;
}

/* 3 faults: one its own, one in touch(), and one in libc. */
MEASURED void branch_out(char *pages, size_t size)
{
	*(volatile char *)pages = 1;
	touch(pages + PAGE);
	memset(pages + 2L * PAGE, 1, size);
	turn(0);
	sink++;
}

static char *(*volatile const copy)(const char *) = strdup;

MEASURED void spin(long rounds)
{
	sink = 0;
	do
		sink++;
	while (--rounds);
}

int main(int argc, char **argv)
{
	long calls = number(argc, argv, 1, 100);
	volatile size_t size = 65; /* a known size would inline the call that maps memset's code */

	memset(fresh_pages(1), 1, size);
	await_probes();
	if (calls < 0)
		spin(-calls);
	for (int i = 0; argc > 2 && i < 5; i++)
		free(copy(argv[2]));
	for (long i = 0; i < calls; i++) {
		turn(i);
		touch(fresh_pages(1));
		if (i % 10 == 0)
			branch_out(fresh_pages(3), size);
	}
}
