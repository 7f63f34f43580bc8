/* The ends of spans that are tracepoints. */
#pragma once

#include "backend/bpf/internal.h"

/* Before loading: gives each site a program. Reports why not. */
int tracepoints_plan(struct probes *probes, struct probed *probed, const struct target *target);
/* Returns 0 or an errno. */
int tracepoints_attach(const struct probes *probes, const struct probed *probed,
		       const struct target *target, fds_t *links);
/* The program of a site, or NULL if it shares one. */
struct bpf_program *tracepoint_program(const struct probes *probes, uint32_t site);
