/* Tells the BPF programs whose calls count, and has them follow those processes. */
#pragma once

#include "backend/bpf/internal.h"

int members_attach(struct probes *probes);
/* Counts the processes whose exit the kernel has not told the BPF programs. */
int members_set_cgroup(const struct probes *probes);
void members_stop(struct probes *probes);
