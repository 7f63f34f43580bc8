/* A thread's own counters. Where they can be read from registers, they keep no descriptor. */
#include <fcntl.h>
#include <linux/perf_event.h>

#include "runtime/hooks/internal.h"

enum {
	PAGE = 1,     /* the kernel rounds it up */
	HIGH_FD = 100 /* programs expect the low ones to be free */
};

static int open_one(const struct arena_event *event, int leader)
{
	struct perf_event_attr attr = own_counter_attr(event, leader < 0);
	long fd = SYS(perf_event_open, (long)&attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
	long moved = fd < 0 ? fd : SYS(fcntl, fd, F_DUPFD_CLOEXEC, HIGH_FD);

	if (fd >= 0)
		SYS(close, fd);
	return (int)moved;
}

/* The program may have closed it, and have a file of its own by that number. */
static bool is_still_open(const struct counters *counters, uint32_t i)
{
	uint64_t id = 0;

	return !process.sealed && !SYS(ioctl, counters->at[i].fd, PERF_EVENT_IOC_ID, (long)&id) &&
	       id == counters->at[i].id;
}

void counters_open(struct thread *thread)
{
	struct counters *counters = &thread->counters;
	bool registers = true;

	for (uint32_t v = 1; v < process.plan.values; v++) {
		int fd = open_one(&process.plan.events[v],
				  counters->count ? counters->at[0].fd : -1);
		typeof(*counters->at) *counter = &counters->at[counters->count];

		if (fd < 0) {
			process.hooks->errors[v] = -fd;
			continue;
		}
		*counter = (typeof(*counter)){ fd, (int)v };
		SYS(ioctl, fd, PERF_EVENT_IOC_ID, (long)&counter->id);
		registers &= is_of_cpu(&process.plan.events[v]);
		counters->count++;
	}
	if (counters->count)
		SYS(ioctl, counters->at[0].fd, PERF_EVENT_IOC_ENABLE);
	for (uint32_t i = 0; registers && i < counters->count; i++) {
		volatile struct perf_event_mmap_page *page = counters->at[i].page =
			map_memory(0, PAGE, PROT_READ, MAP_SHARED, counters->at[i].fd);

		registers = page && page->cap_user_rdpmc && page->index;
	}
	counters->by_register = registers;
	counters->lag = 0;
	for (uint32_t i = 0; registers && i < counters->count; i++)
		SYS(close, counters->at[i].fd);
}

void counters_close(struct thread *thread)
{
	const struct counters *counters = &thread->counters;

	for (uint32_t i = 0; i < counters->count; i++) {
		if (counters->at[i].page)
			SYS(munmap, (long)counters->at[i].page, PAGE);
		if (!counters->by_register && is_still_open(counters, i))
			SYS(close, counters->at[i].fd);
	}
}

uint32_t counters_read(struct thread *thread, uint64_t *values)
{
	struct counters *counters = &thread->counters;
	struct {
		uint64_t count, enabled, running, values[MAX_VALUES];
	} group;
	uint64_t lag = 0;
	uint32_t valid = 0;
	bool whole = counters->count;

	for (uint32_t i = 0; counters->by_register && whole && i < counters->count; i++)
		whole = read_page(counters->at[i].page, &group.values[i], &lag);
	if (whole && !counters->by_register) {
		whole = is_still_open(counters, 0) &&
			SYS(read, counters->at[0].fd, (long)&group, sizeof(group)) > 0;
		// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult)
		lag = whole ? group.enabled - group.running : 0;
	}
	/* Calls that are open over a gap get no counts. */
	thread->epoch += !whole | (lag != counters->lag);
	counters->lag = lag;
	for (uint32_t i = 0; whole && i < counters->count; i++) {
		values[counters->at[i].value] = group.values[i];
		valid |= 1 << counters->at[i].value;
	}
	return valid;
}
