/* regress CALLS USUAL RARE: each call of work() makes USUAL page faults, and every fifth RARE. */
#include "workload.h"

MEASURED void work(volatile char *pages, long count)
{
	for (long i = 0; i < count; i++)
		pages[i * PAGE] = 1;
}

int main(int argc, char **argv)
{
	for (long call = 0; call < number(argc, argv, 1, 20); call++) {
		long count = number(argc, argv, call % 5 ? 2 : 3, 1);

		work(fresh_pages(count), count);
	}
}
