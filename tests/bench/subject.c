/* subject FUNCTION CALLS [THREADS]: prints the nanoseconds that a call takes. */

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>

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

MEASURED void sized(int fd, const char *text, size_t size)
{
	sink += fd + *text + size;
}

/* Eight octaves, in no order. */
static size_t next_size(void)
{
	return 64UL << ((sink = sink * 6364136223846793005UL + 1) >> 61);
}

static void call_sized(void)
{
	sized(1, word, next_size());
}

static void writes(void)
{
	static char bytes[8192];
	static int nowhere;

	nowhere = nowhere ?: open("/dev/null", O_WRONLY);
	sink += write(nowhere, bytes, next_size());
}

static void overwrites(void)
{
	static int file;

	file = file ?: open("/disk/file", O_WRONLY | O_CREAT, 0600);
	sink += pwrite(file, word, 1, 0);
}

MEASURED void long_work(void)
{
	unsigned long x = sink;

	for (int i = 0; i < 90000; i++) {
		x = x * 6364136223846793005UL + 1;
		__asm__("" : "+r"(x));
	}
	sink = x;
}

static sem_t turns[2];

static void *answer(void *unused)
{
	while (!sem_wait(&turns[0]))
		sem_post(&turns[1]);
	return unused;
}

/* A batch task does not give way to the one that it wakes, so this blocks 1,000 times. */
MEASURED void ping_pong(void)
{
	static pthread_t other;

	if (!other && !sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){}))
		pthread_create(&other, NULL, answer, NULL);
	for (int i = 0; i < 1000; i++) {
		sem_post(&turns[0]);
		sem_wait(&turns[1]);
	}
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
			  { "sized", call_sized },
			  { "writes", writes },
			  { "overwrites", overwrites },
			  { "long_work", long_work },
			  { "ping_pong", ping_pong },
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
