/* Maps a perf ring buffer, and copies its records out. */
#include "counter/ring.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

bool ring_open(struct ring *ring, int fd, size_t pages)
{
	ring->size = (pages + 1) * getpagesize();
	ring->page = mmap(NULL, ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return ring->page != MAP_FAILED;
}

void ring_read(struct ring *ring, void (*take)(void *, const struct perf_event_header *),
	       void *context)
{
	struct perf_event_mmap_page *page = ring->page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	const char *data = (const char *)page + page->data_offset;
	uint64_t whole[(UINT16_MAX + 1) / sizeof(uint64_t)];

	while (page->data_tail < head) {
		size_t start = page->data_tail % page->data_size;
		size_t size = ((const struct perf_event_header *)(data + start))->size;
		size_t first = MIN(size, page->data_size - start);

		/* A record can wrap around the end. */
		memcpy(mempcpy(whole, data + start, first), data, size - first);
		take(context, (const struct perf_event_header *)whole);
		__atomic_store_n(&page->data_tail, page->data_tail + size, __ATOMIC_RELEASE);
	}
}

void ring_close(struct ring *ring)
{
	munmap(ring->page, ring->size);
}
