/* Inlined functions whose work is all in the calls that they make, two levels down. */
#include <mutex>

#include "workload.h"

#define INLINED static inline __attribute__((always_inline))

static std::mutex shared;
static volatile long sink;

extern "C" MEASURED int touch(volatile char *page)
{
	return *page = 0;
}

INLINED int innermost(char *page)
{
	return sink ? 0 : touch(page);
}

INLINED void inner(char *pages)
{
	if (innermost(pages))
		abort();
}

INLINED void outer(char *pages)
{
	inner(pages);
	inner(pages + PAGE);
}

extern "C" MEASURED void holds(char *pages)
{
	std::lock_guard<std::mutex> guard(shared);

	touch(pages);
	outer(pages + PAGE);
	touch(pages + 3L * PAGE);
}

int main()
{
	mlockall(MCL_CURRENT);
	for (int i = 0; i < 20; i++)
		holds(fresh_pages(4));
}
