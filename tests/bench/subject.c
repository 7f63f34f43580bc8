/* subject FUNCTION CALLS [THREADS]: prints the nanoseconds that a call takes. */

#include <sched.h>

#include "bench/clock.h"
#include "workloads/workload.h"

void many_1000(void);

static void (*function)(void);
static long calls;
static __thread char word[16] = "benchmark";
static __thread unsigned long sink;

MEASURED void leaf(void)
{
	for (const char *c = word; *c; c++)
		sink = sink * 33 + *c;
}

MEASURED void calls_libc(void)
{
	sink += strtoul(word, NULL, 16) + strlen(word);
}

MEASURED void tail_calls(void)
{
	if (sink++ != 1)
		calls_libc();
}

/* They are 16 bytes apart. */
static void thousand_in_turn(void)
{
	for (int i = 0; i < 1000; i++)
		((void (*)(void))((char *)many_1000 + 16L * i))();
}

static void system_call(void)
{
	getpgid(0);
}

/* The call has ended by the time that the thread is switched out. */
static void call_and_yield(void)
{
	static __thread int called;

	if (!called++)
		leaf();
	sched_yield();
}

static void *work(void *unused)
{
	for (long i = 0; i < calls; i++)
		function();
	return unused;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*function)(void);
	} functions[] = { { "leaf", leaf },
			  { "calls_libc", calls_libc },
			  { "tail_calls", tail_calls },
			  { "system_call", system_call },
			  { "call_and_yield", call_and_yield },
			  { "thousand_in_turn", thousand_in_turn } };

	for (size_t i = 0; argc > 2 && i < sizeof(functions) / sizeof(*functions); i++)
		if (!strcmp(argv[1], functions[i].name))
			function = functions[i].function;
	if (!function)
		return 2;
	calls = number(argc, argv, 2, 0);
	await_probes();
	long start = now();

	run_threads(number(argc, argv, 3, 1), work);
	printf("%.1f\n", (double)(now() - start) / (double)calls);
}
