/* How a thread opens a counter of its own, and reads it with no system call. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "arena.h"

#ifdef __x86_64__
enum {
	ASK_FOR_REGISTER = 0
};

static inline uint64_t read_register(uint32_t number)
{
	uint32_t low, high;

	/* rdpmc does not wait for the instructions before it, nor hold back those after. */
	__asm__ volatile("lfence; rdpmc; lfence" : "=a"(low), "=d"(high) : "c"(number) : "memory");
	return (uint64_t)high << 32 | low;
}
#else
enum {
	ASK_FOR_REGISTER = 2
};

/* Each counter has an instruction of its own, and the last is that of cycles. */
static inline uint64_t read_register(uint32_t number)
{
	uint64_t value;

	__asm__ volatile("adr %0, 1f; add %0, %0, %1, lsl 3; isb; br %0; 1:"
			 ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,"
			 "25,26,27,28,29,30; mrs %0, pmevcntr\\n\\()_el0; b 2f; .endr;"
			 "mrs %0, pmccntr_el0; 2: isb"
			 : "=&r"(value)
			 : "r"((uint64_t)number % 32)
			 : "memory");
	return value;
}
#endif

static inline bool is_of_cpu(const struct arena_event *event)
{
	return event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE ||
	       event->type == PERF_TYPE_RAW;
}

static inline struct perf_event_attr own_counter_attr(const struct arena_event *event, bool leads)
{
	return (struct perf_event_attr){
		.size = PERF_ATTR_SIZE_VER1,
		.type = event->type,
		.config = event->config,
		.config1 = event->config1 | (is_of_cpu(event) ? ASK_FOR_REGISTER : 0),
		.config2 = event->config2,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_user = event->exclude_user,
		.exclude_kernel = event->exclude_kernel,
		.exclude_hv = event->exclude_user || event->exclude_kernel,
		.pinned = leads,
		.disabled = leads,
	};
}

/* Fails while the counter is not on the CPU. */
static inline bool read_page(volatile struct perf_event_mmap_page *page, uint64_t *value,
			     uint64_t *lag)
{
	uint32_t turn;

	do {
		turn = page->lock;
		uint32_t index = page->index, unused = 64 - page->pmc_width;

		if (!index)
			return false;
		*value = page->offset + ((int64_t)(read_register(index - 1) << unused) >> unused);
		*lag = page->time_enabled - page->time_running;
	} while (page->lock != turn);
	return true;
}
