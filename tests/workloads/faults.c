/* Page faults are exact on any machine, which makes them the known values. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "workload.h"

enum {
	PAGES = 37
};

static cpu_set_t allowed;
static int hop;

static void move_to_next_cpu(void)
{
	int cpu = sched_getcpu();
	cpu_set_t next = {};

	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed));
	CPU_SET(cpu, &next);
	sched_setaffinity(0, sizeof(next), &next);
}

static void interlude(void)
{
	usleep(200);
	if (hop)
		move_to_next_cpu();
}

MEASURED void touch(volatile char *pages)
{
	for (long i = 0; i < PAGES; i++) {
		pages[i * PAGE] = 1;
		if (i == PAGES / 2)
			interlude();
	}
}

MEASURED void touch_some(volatile char *pages, long count)
{
	for (long i = 0; i < count; i++)
		pages[i * PAGE] = 1;
}

/* 5 of its own, and 3 in each of two calls. */
MEASURED void outer(volatile char *pages)
{
	touch_some(pages, 3);
	for (long i = 3; i < 8; i++)
		pages[i * PAGE] = 1;
	touch_some(pages + 8L * PAGE, 3);
}

/* One at each level. */
MEASURED void nest(volatile char *pages, long depth)
{
	if (depth > 1)
		nest(pages + PAGE, depth - 1);
	*pages = 1;
}

MEASURED void nap(void)
{
	usleep(30000);
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* Keeps the first use of the stack, and of libc's code, out of the measured calls. */
MEASURED void warm_up(void)
{
	volatile char stack[8 * PAGE];

	for (size_t i = 0; i < sizeof(stack); i += PAGE / 2)
		stack[i] = 0;
	/* The kernel writes to the thread's rseq area after a switch, and a short sleep may be
	 * none. */
	for (long before = switches(); switches() == before;)
		interlude();
}

static void *touch_often(void *unused)
{
	warm_up();
	for (int i = 0; i < (hop ? 25 : 200); i++)
		touch(fresh_pages(PAGES));
	return unused;
}

static void beside_a_neighbour(void)
{
	pid_t neighbour = must_fork();

	while (!neighbour) {
		char *page = fresh_pages(1);

		*(volatile char *)page = 1;
		munmap(page, PAGE);
	}
	touch_often(NULL);
	kill(neighbour, SIGKILL);
}

/* Takes the CPU every few probe hits, and faults. It goes on until it is killed. */
static void pester(long pause_us)
{
	char *pages = fresh_pages(PAGES);

	/* Where this is refused, the scheduler still lets most of the wake-ups in. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	prctl(PR_SET_TIMERSLACK, 1);
	await_probes();
	for (;;) {
		usleep(pause_us);
		touch_some(pages, PAGES);
		madvise(pages, (long)PAGES * PAGE, MADV_DONTNEED);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "neighbour";

	sched_getaffinity(0, sizeof(allowed), &allowed);
	hop = !strcmp(mode, "threads");
	warm_up();
	if (hop)
		run_threads(16, touch_often);
	if (!strcmp(mode, "pester"))
		pester(number(argc, argv, 2, 30));
	if (!strcmp(mode, "neighbour"))
		beside_a_neighbour();
	for (int i = 0; !strcmp(mode, "nested") && i < 10; i++) {
		outer(fresh_pages(11));
		nest(fresh_pages(20), 20);
	}
	for (long count = 1; !strcmp(mode, "ramp") && count <= 200; count++)
		touch_some(fresh_pages(count), count);
	for (int i = 0; !strcmp(mode, "some") && i < 20; i++)
		touch_some(fresh_pages(number(argc, argv, 2, 1)), number(argc, argv, 2, 1));
	for (int i = 0; !strcmp(mode, "nap") && i < 3; i++)
		nap();
}
