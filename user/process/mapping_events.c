/* Opens perf's side-band events, and decodes their records. */
#include "process/mapping_events.h"

#include <unistd.h>

#include "counter/counter.h"
#include "support/system.h"

enum {
	RING_PAGES = 64
};

void mapping_events_open(struct mapping_events *events, pid_t pid)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.inherit = pid > 0,
					.exclude_kernel = true,
					.mmap = true,
					.comm = true,
					.task = true };
	cpu_set_t cpus;

	online_cpus(&cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &cpus))
			continue;
		int fd = perf_open(&attr, pid, cpu);
		struct ring ring;

		if (fd >= 0 && ring_open(&ring, fd, RING_PAGES))
			APPEND(events->rings, ring);
		else
			events->lost = true;
		close(fd);
	}
}

struct reading {
	struct mapping_events *events;
	const struct mapping_reader *reader;
};

static void take_record(void *context, const struct perf_event_header *header)
{
	const struct reading *reading = context;
	const struct mapping_reader *reader = reading->reader;
	const struct {
		uint32_t pid, tid;
		uint64_t start, length, offset;
		char path[];
	} *map = (const void *)(header + 1);
	const struct {
		uint32_t pid, parent, tid;
	} *task = (const void *)(header + 1);

	reading->events->lost |= header->type == PERF_RECORD_LOST;
	if (header->type == PERF_RECORD_MMAP && reader->mapped)
		reader->mapped(reader->context, (pid_t)map->pid,
			       &(struct mapping){ { map->start, map->start + map->length },
						  map->offset,
						  (char *)map->path });
	else if (header->type == PERF_RECORD_FORK && task->pid != task->parent && reader->forked)
		reader->forked(reader->context, (pid_t)task->pid, (pid_t)task->parent);
	else if (header->type == PERF_RECORD_EXIT && task->pid == task->tid && reader->ended)
		reader->ended(reader->context, (pid_t)task->pid);
	else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC &&
		 reader->executed)
		reader->executed(reader->context, (pid_t)task->pid);
}

void mapping_events_read(struct mapping_events *events, const struct mapping_reader *reader)
{
	EACH (ring, events->rings)
		ring_read(ring, take_record, &(struct reading){ events, reader });
}

void mapping_events_close(struct mapping_events *events)
{
	EACH (ring, events->rings)
		ring_close(ring);
	free(events->rings.at);
	events->rings = (typeof(events->rings)){};
}
