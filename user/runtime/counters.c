/* A thread's own counters: one group, read from the CPU's registers where the kernel allows it. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/internal.h"

#ifdef __x86_64__
enum {
	ASK_FOR_REGISTER = 0
};

static uint64_t read_register(uint32_t number)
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
static uint64_t read_register(uint32_t number)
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

static bool is_of_cpu(const struct arena_event *event)
{
	return event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE ||
	       event->type == PERF_TYPE_RAW;
}

int counter_open_own(const struct arena_event *event, int leader)
{
	struct perf_event_attr attr = {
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
		.pinned = leader < 0,
		.disabled = leader < 0,
	};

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

/* Fails while the counter is not on the CPU. */
static bool read_page(volatile struct perf_event_mmap_page *page, uint64_t *value, uint64_t *lag)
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
