/* The ends of spans that are tracepoints. */
#pragma once

#include "backend/bpf/internal.h"

/* Before loading: gives each site a program. Reports why not. */
int tracepoints_plan(struct probes *probes, struct probed *probed, const struct target *target);
/* Returns 0 or an errno. */
int tracepoints_attach(const struct probes *probes, const struct probed *probed,
		       const struct target *target, fds_t *links);
/* At most so many beginnings were skipped by the kernel. */
uint64_t tracepoints_missed(const struct probes *probes, const struct probed *probed);
