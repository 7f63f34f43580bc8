/*
 * spends MODE [N...]: spends its time in known shares. All work is the same loop.
 * It prints how many cycles of its work it has made.
 */
#include <semaphore.h>
#include <time.h>

#include "workload.h"

enum {
	UNIT = 20000,
	IDLE_THREADS = 30
};

#define SPIN(units)                                                                                \
	for (unsigned long i = 0, x = 1; i < (unsigned long)(units)*UNIT; i++) {                   \
		x = x * 6364136223846793005UL + 1;                                                 \
		__asm__ volatile("" : "+r"(x));                                                    \
	}
#define NO_TAIL_CALL() __asm__ volatile("")

static long arguments[2];

MEASURED void heavy(long units){ SPIN(units) }

MEASURED void light(void)
{
	SPIN(1)
}

static inline __attribute__((always_inline)) void hidden(void){
	SPIN(2) /* twice */
	SPIN(1) /* once */
}

MEASURED void outer(void)
{
	heavy(5); /* half */
	hidden(); /* inlined */
	light();  /* first */
	light();  /* second */
	NO_TAIL_CALL();
}

MEASURED long tiny(long x)
{
	return x + 1;
}

MEASURED void many_tiny(void)
{
	for (long i = 0; i < UNIT; i = tiny(i))
		;
}

MEASURED void touch(void)
{
	char *pages = fresh_pages(64);

	for (int i = 0; i < 64; i++)
		pages[i * (long)PAGE] = 1; /* faults */
	munmap(pages, 64L * PAGE);
	light();
	NO_TAIL_CALL();
}

// NOLINTNEXTLINE(misc-no-recursion): on purpose
MEASURED void descend(long depth)
{
	char frame[1024];

	__asm__ volatile("" : : "r"(frame) : "memory");
	if (depth)
		descend(depth - 1);
	else
		heavy(5);
	NO_TAIL_CALL();
}

static void deep(void)
{
	descend(arguments[1]);
}

MEASURED void long_nap(void)
{
	usleep(30000); /* naps */
	NO_TAIL_CALL();
}

MEASURED void short_nap(void)
{
	usleep(10000);
	NO_TAIL_CALL();
}

MEASURED void *idle(void *unused)
{
	pause();
	return unused;
}

static void naps(void)
{
	pthread_t thread;

	for (int i = 0; i < IDLE_THREADS; i++)
		pthread_create(&thread, NULL, idle, NULL);
	for (long i = 0; i < arguments[0]; i++) {
		long_nap();
		short_nap();
	}
}

static sem_t turns[2];

MEASURED void *await_turn(void *unused)
{
	sem_wait(&turns[0]);
	NO_TAIL_CALL();
	return unused;
}

#define WAITER(name)                                                                               \
	MEASURED void *name(void *unused)                                                          \
	{                                                                                          \
		await_turn(unused);                                                                \
		NO_TAIL_CALL();                                                                    \
		return unused;                                                                     \
	}

WAITER(first_waiter)
WAITER(second_waiter)
WAITER(third_waiter)
WAITER(fourth_waiter)

/* All five threads are blocked until a line comes. */
static void stuck(void)
{
	void *(*waiters[])(void *) = { first_waiter, second_waiter, third_waiter, fourth_waiter };
	pthread_t thread;

	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, waiters[i], NULL);
	if (getchar() == '\n')
		heavy(5);
	exit(0);
}

static void *answer(void *unused)
{
	while (!sem_wait(&turns[0]))
		sem_post(&turns[1]);
	return unused;
}

/* One long block among so many short ones that most send no stack. */
static void chatter(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, answer, NULL);
	for (long i = 0; i < arguments[0]; i++) {
		for (int turn = 0; turn < 1000; turn++) {
			sem_post(&turns[0]);
			sem_wait(&turns[1]);
		}
		long_nap();
	}
}

/* With so many units for each call of heavy(), and so many calls. */
static void build(void)
{
	for (int cycle = 0; cycle < 200; cycle++) {
		for (long call = 0; call < arguments[1]; call++)
			heavy(arguments[0]);
		for (int call = 0; call < 10; call++)
			light();
	}
}

static long cpu_milliseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
		int repeats; /* for as many milliseconds of CPU as the first number says */
	} modes[] = { { "shares", outer, 1 }, { "tiny", many_tiny, 1 }, { "faults", touch, 1 },
		      { "deep", deep, 1 },    { "naps", naps },		{ "chatter", chatter },
		      { "build", build },     { "stuck", stuck } };
	long cycles = 0;

	arguments[0] = number(argc, argv, 2, 500);
	arguments[1] = number(argc, argv, 3, 1);
	await_probes();
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		for (long start = cpu_milliseconds(); !strcmp(argv[1], modes[i].name);) {
			modes[i].run();
			cycles++;
			if (!modes[i].repeats || cpu_milliseconds() - start >= arguments[0])
				break;
		}
	}
	printf("%ld\n", cycles);
}
