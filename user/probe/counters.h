/* Opens each event on each CPU, for the BPF programs to read. */
#pragma once

#include "probe/internal.h"

int counters_open(struct probes *probes);
void counters_close(struct probes *probes);
