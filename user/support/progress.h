/* Tells the user of work that turns out to be slow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct progress {
	const char *what;
	uint64_t next; /* when to speak */
	bool shown;
};

void progress_show(struct progress *progress, size_t done, size_t all);
/* Only on a terminal. `done` goes from 0 to 1. */
void progress_bar(struct progress *progress, double done, size_t count, const char *what);
void progress_end(struct progress *progress);
