#include "support/progress.h"

#include <unistd.h>

#include "support/system.h"

void progress_show(struct progress *progress, size_t done, size_t all)
{
	uint64_t now = now_ns();

	if (!progress->next)
		progress->next = now + SECOND;
	if (now < progress->next)
		return;
	progress->shown = isatty(STDERR_FILENO);
	progress->next = now + (progress->shown ? SECOND / 10 : 5 * SECOND);
	fprintf(stderr, "funcstat: %s: %zu of %zu%c", progress->what, done, all,
		progress->shown ? '\r' : '\n');
}

void progress_end(struct progress *progress)
{
	if (progress->shown)
		fputs("\033[K", stderr);
}
