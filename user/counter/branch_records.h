/*
 * The CPU's own records of taken branches: stacks of the last few (LBR), or a trace of all (BTS).
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "records.h"

struct jump {
	uint64_t from, to, time;
	uint32_t pid, tid;
	bool mispredicted, has_prediction;
	bool wrong_path; /* the CPU only speculated on it */
};

struct perf_event_attr branch_stack_attr(bool kernel);
int branch_stack_open(bool kernel, int cpu);
/* Its samples are what branch_trace_decode() reads. The kernel allows it only for user code. */
struct perf_event_attr branch_trace_attr(void);
/* The branch that came `age` before the newest. */
struct jump branch_stack_decode(const struct branch_stack_record *record, unsigned age);
/* Returns false for a record that is no sample, and adds to `lost` the batches of a gap. */
bool branch_trace_decode(const struct perf_event_header *header, struct jump *jump, uint64_t *lost);
