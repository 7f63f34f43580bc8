/* Draws a progress line on a terminal. */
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

void progress_bar(struct progress *progress, double done, size_t count, const char *what)
{
	static const char bar[] = "########################################";
	int width = (int)sizeof(bar) - 1;

	if ((progress->shown = isatty(STDERR_FILENO)))
		fprintf(stderr, "[%-*.*s] %zu %s\r", width, (int)(done * width), bar, count, what);
}

void progress_end(struct progress *progress)
{
	if (progress->shown)
		fputs("\033[K", stderr);
}
