/* Configures LBR and BTS events, and decodes their samples. */
#include "counter/branch_records.h"

#include <errno.h>
#include <time.h>

#include "counter/counter.h"

/* A prime, so that it keeps step with no loop. */
enum {
	STACK_PERIOD = 100003,
	MISPREDICTED = 1,
	PREDICTED = 2,
	SPECULATION_BIT = 24,
	WRONG_PATH = 1,
	TAKEN_ON_ZEN_3 = 0xc4
};

static struct perf_event_attr branches(bool kernel, uint64_t period)
{
	return (struct perf_event_attr){ .size = sizeof(struct perf_event_attr),
					 .type = PERF_TYPE_HARDWARE,
					 .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
					 .sample_period = period,
					 .disabled = true,
					 .exclude_user = kernel,
					 .exclude_kernel = !kernel,
					 .exclude_hv = true };
}

struct perf_event_attr branch_stack_attr(bool kernel)
{
	struct perf_event_attr attr = branches(kernel, STACK_PERIOD);

	attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY |
				  (kernel ? PERF_SAMPLE_BRANCH_KERNEL : PERF_SAMPLE_BRANCH_USER);
	return attr;
}

int branch_stack_open(bool kernel, int cpu)
{
	struct perf_event_attr attr = branch_stack_attr(kernel);
	int fd = perf_open(&attr, -1, cpu);

	/* Zen 3 records branches only for this one event. */
	attr.type = PERF_TYPE_RAW;
	attr.config = TAKEN_ON_ZEN_3;
	return fd < 0 && errno == EINVAL ? perf_open(&attr, -1, cpu) : fd;
}

/* Intel's driver takes a period of 1 as a request for BTS. */
struct perf_event_attr branch_trace_attr(void)
{
	struct perf_event_attr attr = branches(false, 1);

	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	return attr;
}

struct jump branch_stack_decode(const struct branch_stack_record *record, unsigned age)
{
	const struct hardware_branch *branch = &record->branches[age];

	return (struct jump){ branch->from,
			      branch->to,
			      record->origin.time,
			      record->origin.pid,
			      record->origin.tid,
			      branch->flags & MISPREDICTED,
			      branch->flags & (MISPREDICTED | PREDICTED),
			      (branch->flags >> SPECULATION_BIT & 3) == WRONG_PATH };
}

bool branch_trace_decode(const struct perf_event_header *header, struct jump *jump, uint64_t *lost)
{
	const struct {
		uint64_t ip;
		uint32_t pid, tid;
		uint64_t time, address;
	} *sample = (const void *)(header + 1);
	const struct {
		uint64_t id, count;
	} *gap = (const void *)(header + 1);

	if (header->type == PERF_RECORD_LOST && header->size >= sizeof(*header) + sizeof(*gap))
		*lost += gap->count;
	if (header->type != PERF_RECORD_SAMPLE || header->size < sizeof(*header) + sizeof(*sample))
		return false;
	*jump = (struct jump){ sample->ip, sample->address, sample->time, sample->pid,
			       sample->tid };
	return true;
}
