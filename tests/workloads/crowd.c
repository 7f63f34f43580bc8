/* crowd MODE COUNT: many threads or processes at once, and calls that are cut short. */
#include <signal.h>
#include <sys/wait.h>

#include "workload.h"

static pthread_barrier_t all_in;
static volatile long sink;

/* A first instruction that faults is run again, and could meet a probe that came meanwhile. */
MEASURED void touch(volatile char *page)
{
	__asm__ volatile("nop" ::: "memory");
	*page = 1;
}

MEASURED void meet(volatile char *page)
{
	*page = 1;
	pthread_barrier_wait(&all_in);
	sink++;
}

MEASURED void stay(int pipe)
{
	sink = write(pipe, "", 1);
	pause();
	sink++;
}

MEASURED void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		pthread_barrier_wait(&all_in);
	sink++;
}

static void *meet_once(void *unused)
{
	meet(fresh_pages(1));
	return unused;
}

static void *go_deep(void *unused)
{
	descend(4000);
	return unused;
}

static void *touch_often(void *unused)
{
	for (int i = 0; i < 200; i++) {
		char *page = fresh_pages(1);

		touch(page);
		munmap(page, PAGE);
	}
	return unused;
}

static void *stay_in(void *pipe)
{
	stay((int)(long)pipe);
	return NULL;
}

static void be_killed_inside(void)
{
	pthread_t thread;
	int ends[2];
	char byte;

	if (pipe(ends))
		abort();
	pid_t victim = must_fork();

	for (int i = 0; !victim && i < 4; i++)
		pthread_create(&thread, NULL, stay_in, (void *)(long)ends[1]);
	while (!victim)
		pause();
	for (int i = 0; i < 4; i++)
		sink = read(ends[0], &byte, 1);
	kill(victim, SIGKILL);
	wait(NULL);
	close(ends[0]);
	close(ends[1]);
}

int main(int argc, char **argv)
{
	long count = number(argc, argv, 2, 1);

	pthread_barrier_init(&all_in, NULL, count);
	await_probes();
	if (!strcmp(argv[1], "threads"))
		run_threads(count, meet_once);
	if (!strcmp(argv[1], "deep"))
		run_threads(count, go_deep);
	while (!strcmp(argv[1], "forever"))
		touch_often(NULL);
	if (!strcmp(argv[1], "busy"))
		run_threads(count, touch_often);
	for (long i = 0; !strcmp(argv[1], "killed") && i < count; i++)
		be_killed_inside();
	for (long i = 0; !strcmp(argv[1], "processes") && i < count; i++) {
		if (!fork()) {
			touch(fresh_pages(1));
			_exit(0);
		}
		wait(NULL);
	}
}
