/* Watches for how long the probes take more than half of some CPU. */
#pragma once

#include "backend/bpf/internal.h"

/* Returns when it is next due. */
uint64_t slowdown_tend(struct probes *probes);
