/* tails MODE: functions that end in jumps, when built with -O2. Each fault is on a fresh page. */
#include <fcntl.h>
#include <setjmp.h>
#include <ucontext.h>

#include "workload.h"

enum {
	ROUNDS = 10,
	FIBER_STACK = 1 << 16
};

static jmp_buf escape;
static ucontext_t fibers[2];
static volatile long sink;
static volatile size_t three_pages = 3L * PAGE;

MEASURED long last(volatile char *pages, int leaves)
{
	*pages = 1;
	if (leaves == 1)
		longjmp(escape, 1);
	if (leaves == 2)
		swapcontext(&fibers[0], &fibers[1]);
	return sink;
}

MEASURED long middle(volatile char *pages, int leaves)
{
	*pages = 1;
	return last(pages + PAGE, leaves);
}

MEASURED long first(volatile char *pages, int leaves)
{
	*pages = 1;
	return middle(pages + PAGE, leaves);
}

MEASURED long only_jumps(volatile char *pages, int leaves)
{
	return first(pages, leaves);
}

MEASURED void *into_libc(char *pages)
{
	return memset(pages, 1, three_pages);
}

MEASURED long by_pointer(volatile char *pages, long (*to)(volatile char *, int))
{
	*pages = 1;
	return to(pages + PAGE, 0);
}

MEASURED long before_pointer(volatile char *pages)
{
	return by_pointer(pages, last);
}

MEASURED long odd(volatile char *pages, long n);

// NOLINTNEXTLINE(misc-no-recursion)
MEASURED long even(volatile char *pages, long n)
{
	return n ? odd(pages, n - 1) : last(pages, 0);
}

// NOLINTNEXTLINE(misc-no-recursion)
MEASURED long odd(volatile char *pages, long n)
{
	return even(pages, n - 1);
}

static inline __attribute__((always_inline)) long inlined_jump(volatile char *pages)
{
	*pages = 1;
	return last(pages + PAGE, 0);
}

MEASURED long holds_inlined(volatile char *pages)
{
	*pages = 1;
	return inlined_jump(pages + PAGE);
}

/* Between the calls of first(), last() is also called directly, from the same frame. */
static void take_chains(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		sink = only_jumps(fresh_pages(3), 0);
		sink = last(fresh_pages(1), 0);
		sink = (long)into_libc(fresh_pages(3));
		sink = before_pointer(fresh_pages(2));
		sink = even(fresh_pages(1), 6);
		sink = holds_inlined(fresh_pages(3));
	}
}

static void leave_by_longjmp(void)
{
	for (volatile int i = 0; i < 3 * ROUNDS; i++) {
		if (!setjmp(escape))
			sink = first(fresh_pages(3), i % 3 < 2);
		sink = last(fresh_pages(1), 0);
	}
}

static void be_overtaken(void)
{
	for (;;)
		sink = first(fresh_pages(3), 2);
}

static void switch_fibers(void)
{
	getcontext(&fibers[0]);
	fibers[0].uc_stack = (stack_t){ .ss_sp = malloc(FIBER_STACK), .ss_size = FIBER_STACK };
	makecontext(&fibers[0], be_overtaken, 0);
	for (int i = 0; i < ROUNDS; i++) {
		swapcontext(&fibers[1], &fibers[0]);
		sink = first(fresh_pages(3), 0);
	}
}

static void call_mostly_otherwise(void)
{
	extern char __executable_start[];
	char *pages = fresh_pages(2), plain[64];

	for (int i = 0; i < ROUNDS; i++) {
		sink = middle(pages, 0);
		for (int j = 0; j < 20000; j++)
			sink = last(pages, 0);
	}
	if (pread(open("/proc/self/exe", O_RDONLY), plain, sizeof(plain),
		  (char *)last - __executable_start) < 0)
		abort();
	for (int waits = 0; waits < 10000 && memcmp(plain, (char *)last, sizeof(plain)) != 0;
	     waits++)
		usleep(2000);
	puts(memcmp(plain, (char *)last, sizeof(plain)) ? "probed" : "same");
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	/* So that no call faults on code. */
	mlockall(MCL_CURRENT);
	await_probes();
	if (!strcmp(mode, "longjmp"))
		leave_by_longjmp();
	else if (!strcmp(mode, "fibers"))
		switch_fibers();
	else if (!strcmp(mode, "busy"))
		call_mostly_otherwise();
	else if (!strcmp(mode, "deep"))
		sink = even(fresh_pages(1), 200);
	else
		take_chains();
}
