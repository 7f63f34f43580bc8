/* Work whose counts are known. Each kind is a function, and a region of the same name around it. */
#include "runtime/known/work.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "funcstat.h"

#define KNOWN __attribute__((noinline, visibility("default")))

enum {
	STRIDE = 4096 + 256 /* no prefetcher leaves its page */
};

static char lines[KNOWN_LINES][STRIDE];
static size_t page;

KNOWN void known_faults(volatile char *pages)
{
	for (int i = 0; i < KNOWN_FAULTS; i++)
		pages[i * page] = 1;
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Each call sleeps for another share. Equal calls on a busy CPU would all be preempted alike. */
KNOWN void known_time(int call)
{
	long end = now() + KNOWN_NS;

	nanosleep(&(struct timespec){ .tv_nsec = (long)KNOWN_NS * call / KNOWN_CALLS }, NULL);
	while (now() < end)
		;
}

KNOWN void known_loop(void)
{
	long rounds = KNOWN_ROUNDS;

#ifdef __x86_64__
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds));
#else
	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#endif
}

KNOWN void known_branches(void)
{
	static uint64_t state = 1;
	uint64_t bits = state;

	for (int i = 0; i < KNOWN_ROUNDS; i++) {
		bits = bits * 6364136223846793005 + 1442695040888963407;
		if (bits >> 63)
			__asm__ volatile("nop");
	}
	state = bits;
}

KNOWN void known_misses(void)
{
	for (unsigned i = 0, line = 0; i < KNOWN_LINES; i++)
		line = (line * 5 + 1 + *(volatile char *)lines[line]) % KNOWN_LINES;
}

static void flush_lines(void)
{
	for (int i = 0; i < KNOWN_LINES; i++) {
		*(volatile char *)lines[i] = 0;
#ifdef __x86_64__
		__asm__ volatile("clflush (%0); mfence" : : "r"(lines[i]) : "memory");
#else
		__asm__ volatile("dc civac, %0; dsb sy" : : "r"(lines[i]) : "memory");
#endif
	}
}

static char *fresh_pages(void)
{
	char *pages = mmap(NULL, KNOWN_FAULTS * page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, KNOWN_FAULTS * page, MADV_NOHUGEPAGE);
	return pages;
}

#define PASS(function, ...)                                                                        \
	do {                                                                                       \
		static struct funcstat_region region = { #function };                              \
                                                                                                   \
		funcstat_begin(&region);                                                           \
		function(__VA_ARGS__);                                                             \
		funcstat_end(&region);                                                             \
	} while (0)

int main(void)
{
	int zero = open("/dev/zero", O_RDONLY);

	page = getpagesize();
	for (int call = 0; call < KNOWN_CALLS; call++) {
		char *pages = fresh_pages();

		PASS(known_faults, pages);
		PASS(known_time, call);
		PASS(known_loop);
		PASS(known_branches);
		flush_lines();
		PASS(known_misses);
		if (read(zero, fresh_pages(), KNOWN_FAULTS * page) < 0)
			return 1;
	}
	return 0;
}
