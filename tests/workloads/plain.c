/*
 * plain CALLS [THREADS]: thread i calls leaf() (i + 1) * CALLS times. With 0 calls it goes on
 * until the file "stop" exists, and with "slowly" it also leaves a guest's CPU to the others.
 * It imports nothing that could unwind or start a process.
 */
#include "workload.h"

static long calls;
static int slowly;
static __thread volatile long sink;

MEASURED long leaf(long n)
{
	return n + 1;
}

MEASURED void *own_return_address(void)
{
	return __builtin_return_address(0);
}

MEASURED void from_left(void)
{
	sink = leaf(sink);
}

MEASURED void from_right(void)
{
	sink = leaf(sink);
}

MEASURED void burn(void)
{
	for (int i = 0; i < 200000; i++)
		sink = i;
}

static void *work(void *index)
{
	long done = 0;

	await_probes();
	for (long i = 0; i < calls * ((long)index + 1); i++)
		(i % 4 ? from_right : from_left)();
	for (; !calls && access("stop", F_OK); done++) {
		burn();
		from_left();
		if (slowly)
			usleep(10000);
	}
	if (!calls)
		printf("%ld\n", done);
	return NULL;
}

int main(int argc, char **argv)
{
	calls = number(argc, argv, 1, 100);
	slowly = argc > 1 && !strcmp(argv[1], "slowly");
	if (argc > 2)
		run_threads(number(argc, argv, 2, 1), work);
	else
		work(NULL);
	return labs((char *)own_return_address() - (char *)main) > PAGE;
}
