/* Reads the records in a perf event's ring buffer. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

struct ring {
	struct perf_event_mmap_page *page;
	size_t size;
};

/* The ring keeps the event alive. `pages` is a power of two. */
bool ring_open(struct ring *ring, int fd, size_t pages);
void ring_read(struct ring *ring, void (*take)(void *, const struct perf_event_header *),
	       void *context);
void ring_close(struct ring *ring);
