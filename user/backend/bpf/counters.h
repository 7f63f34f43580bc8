/* Opens each event on each CPU, for the BPF programs to read. */
#pragma once

#include "backend/bpf/internal.h"

int cpu_counters_open(struct probes *probes);
/* Switches the next set of events on. The second does so when that is due, and returns when to look
 * again. */
void cpu_counters_turn(struct probes *probes);
uint64_t cpu_counters_tend(struct probes *probes);
void cpu_counters_close(struct probes *probes);
