/* poke() calls nothing, yet a signal handler unwinds through it. */
#include <execinfo.h>
#include <signal.h>

#include "workload.h"

enum {
	MOST_FRAMES = 32
};

static char *page;
static int depth;

static void look_back(void)
{
	void *frames[MOST_FRAMES];

	depth = backtrace(frames, MOST_FRAMES);
}

static void on_fault(int unused)
{
	(void)unused;
	look_back();
	mprotect(page, PAGE, PROT_WRITE);
}

MEASURED int poke(volatile char *place)
{
	place[PAGE] = 1;
	return *place = 1;
}

int main(void)
{
	look_back();
	page = fresh_pages(2);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_fault }, NULL);
	mprotect(page, PAGE, PROT_NONE);
	poke(page);
	printf("%d frames\n", depth);
}
