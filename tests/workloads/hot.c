/*
 * hot MODE CALLS [EVERY]: calls that come too fast for a budget to time them all. It prints how
 * often it has called victim().
 */
#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

enum {
	RARE_CALLS = 100,
	SLOW_CALLS = 500,
	STACK = 1 << 16
};

static long calls, every;
static atomic_long more;
static char *page;
static jmp_buf escape;
static ucontext_t fibers[3];

MEASURED long leaf(long x)
{
	return x + 1;
}

/* It takes a page fault, or leaves in some other way, as it is told. */
MEASURED long victim(long x, char *touched, void (*leave)(void))
{
	if (touched)
		*(volatile char *)touched = 1;
	if (leave)
		leave();
	return leaf(x) + 1;
}

MEASURED long jumps(long x)
{
	return victim(x, NULL, NULL);
}

MEASURED long rare(long x)
{
	return x + 3;
}

MEASURED void slow(void)
{
	usleep(1000);
}

/* A quarter of the calls come through a tail call. */
MEASURED void *run_plainly(void *unused)
{
	for (long i = 0; i < calls; i++)
		assert((i % 4 ? victim(i, NULL, NULL) : jumps(i)) == i + 2);
	return unused;
}

static void run_family(void)
{
	run_threads(3, run_plainly);
	run_plainly(NULL);
	if (!must_fork()) {
		run_threads(1, run_plainly);
		run_plainly(NULL);
		_exit(0);
	}
	wait(NULL);
	for (int i = 0; i < RARE_CALLS; i++)
		rare(i);
	for (int i = 0; i < SLOW_CALLS; i++)
		slow();
	more = 5 * calls;
}

static void run_faulting(void)
{
	page = fresh_pages(1);
	for (long i = 1; i <= calls; i++) {
		victim(i, i % every ? NULL : page, NULL);
		if (i % every == 0)
			madvise(page, PAGE, MADV_DONTNEED);
	}
}

static void jump_out(void)
{
	longjmp(escape, 1);
}

/* A call that was left must not seem to end with a later one, which has the fault in between. */
static void run_jumping(void)
{
	page = fresh_pages(1);
	for (volatile long i = 1; i <= calls; i++) {
		if (!setjmp(escape)) {
			victim(i, NULL, i % every ? NULL : jump_out);
			continue;
		}
		*(volatile char *)page = 1;
		madvise(page, PAGE, MADV_DONTNEED);
	}
}

static void to_first(void)
{
	swapcontext(&fibers[1], &fibers[0]);
}

static void to_second(void)
{
	swapcontext(&fibers[0], &fibers[1]);
}

static void run_fiber(int index)
{
	for (long i = 1; i <= calls / 2; i++)
		victim(i, NULL, i % every ? NULL : index ? to_first : to_second);
}

static void run_fibers(void)
{
	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){ .ss_sp = malloc(STACK), .ss_size = STACK };
		fibers[i].uc_link = &fibers[i + 1];
		makecontext(&fibers[i], (void (*)(void))run_fiber, 1, i);
	}
	swapcontext(&fibers[2], &fibers[0]);
}

static void on_alarm(int unused)
{
	(void)unused;
	victim(0, NULL, NULL);
	more++;
}

static void run_interrupted(void)
{
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, every }, { 0, every } }, NULL);
	run_plainly(NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
}

/* The gaps that the first calls leave behind must not hide the last. */
static void run_cooling(void)
{
	run_plainly(NULL);
	page = fresh_pages(every);
	fclose(fopen("cooled", "w"));
	while (access("go", F_OK))
		usleep(2000);
	for (more = 0; more < every; more++)
		victim(0, page + more * PAGE, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "family", run_family },	      { "faults", run_faulting },
		      { "longjmp", run_jumping },     { "fibers", run_fibers },
		      { "signals", run_interrupted }, { "cools", run_cooling } };

	calls = number(argc, argv, 2, 1000);
	every = number(argc, argv, 3, 1);
	await_probes();
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)
		if (!strcmp(argv[1], modes[i].name))
			modes[i].run();
	if (!strcmp(argv[1], "plain"))
		run_plainly(NULL);
	printf("%ld\n", calls + more);
}
