/* A thread's own counters: one group, read from the CPU's registers where the kernel allows it. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/internal.h"
#include "runtime/registers.h"

int counter_open_own(const struct arena_event *event, int leader)
{
	struct perf_event_attr attr = own_counter_attr(event, leader < 0);

	return (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

void counters_open_own(struct counters *counters)
{
	bool registers = true;

	for (int v = 1; v < (int)arena->plan.values && v < MAX_VALUES; v++) {
		const struct arena_event *event = &arena->plan.events[v];

		if (event->off)
			continue;
		int fd = counter_open_own(event, counters->count ? counters->at[0].fd : -1);
		typeof(*counters->at) *counter = &counters->at[counters->count];

		if (fd < 0) {
			arena->progress.errors[v] = errno;
			continue;
		}
		*counter = (typeof(*counter)){ fd, v };
		ioctl(fd, PERF_EVENT_IOC_ID, &counter->id);
		registers &= event->type != PERF_TYPE_SOFTWARE;
		counters->count++;
	}
	if (counters->count)
		ioctl(counters->at[0].fd, PERF_EVENT_IOC_ENABLE, 0);
	for (int i = 0; registers && i < counters->count; i++) {
		struct perf_event_mmap_page *page =
			mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, counters->at[i].fd, 0);

		counters->at[i].page = page == MAP_FAILED ? NULL : page;
		registers = page != MAP_FAILED && page->cap_user_rdpmc && page->index;
	}
	counters->by_register = registers;
}

void counters_read(const struct counters *counters, struct reading *reading)
{
	struct {
		uint64_t count, enabled, running, values[MAX_VALUES];
	} group;
	int done = 0;

	while (counters->by_register && done < counters->count &&
	       read_page(counters->at[done].page, &group.values[done], &reading->lag))
		done++;
	if (done < counters->count) {
		int error = errno;

		/* Not read(), at which a thread could be cancelled. */
		if (syscall(SYS_read, counters->at[0].fd, &group, sizeof(group)) <= 0) {
			errno = error;
			return;
		}
		reading->lag = group.enabled - group.running;
	}
	for (int i = 0; i < counters->count; i++) {
		reading->values[counters->at[i].value] = group.values[i];
		reading->valid |= 1 << counters->at[i].value;
	}
}

void counters_release(struct counters *counters, bool mapped)
{
	for (int i = 0; i < counters->count; i++) {
		uint64_t id;

		if (mapped && counters->at[i].page)
			munmap((void *)counters->at[i].page, getpagesize());

		/* The program may have closed it, and have a file of its own by that number. */
		if (!ioctl(counters->at[i].fd, PERF_EVENT_IOC_ID, &id) && id == counters->at[i].id)
			syscall(SYS_close, counters->at[i].fd);
	}
}
