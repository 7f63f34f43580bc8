/* Configures the BPF object, sizes its maps and loads it. */
#pragma once

#include "backend/bpf/internal.h"

int programs_open(struct probes *probes);
int programs_load(struct probes *probes);
void programs_close(struct probes *probes);
