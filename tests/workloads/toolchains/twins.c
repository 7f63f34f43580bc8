/* Built with and without -DFIRST, and linked: two static functions of one name, called 3 and 7
 * times. */
#include "../workload.h"

#ifndef PAGES
#define PAGES 4
#endif

void enter(long times);

#ifdef FIRST
static __attribute__((noinline)) void step(volatile char *pages)
{
	for (long i = 0; i < PAGES; i++)
		pages[i * PAGE] = 1;
}

void enter(long times)
{
	while (times--)
		step(fresh_pages(PAGES));
}
#else
static __attribute__((noinline)) void step(volatile char *pages)
{
	pages[0] = 2;
}

int main(int argc, char **argv)
{
	enter(number(argc, argv, 1, 3));
	for (long i = 0; i < number(argc, argv, 2, 7); i++)
		step(fresh_pages(1));
}
#endif
