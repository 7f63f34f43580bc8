/* Takes branches from the CPU's own records, and keeps those of the targets. */
#pragma once

#include "backend/bpf/internal.h"

/* Reports why, if it returns NULL. */
struct cpu_branches *cpu_branches_open(struct probes *probes);
/* The reader may be NULL. */
void cpu_branches_read_stack(struct cpu_branches *branches,
			     const struct branch_stack_record *record,
			     const struct stream_reader *reader);
void cpu_branches_read_traces(struct cpu_branches *branches, const struct stream_reader *reader);
uint64_t cpu_branches_lost(const struct cpu_branches *branches);
void cpu_branches_close(struct cpu_branches *branches);
