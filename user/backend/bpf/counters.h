/* Opens each event on each CPU, for the BPF programs to read. */
#pragma once

#include "backend/bpf/internal.h"

int cpu_counters_open(struct probes *probes);
void cpu_counters_close(struct probes *probes);
