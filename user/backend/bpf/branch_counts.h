/* Tells the BPF programs of a target's branches, and reads back how they went. */
#pragma once

#include "backend/bpf/internal.h"

int branches_write(struct probes *probes, struct probed *probed, const struct target *target);
/* Returns what their probes have cost, in ns. */
uint64_t branches_collect(struct probes *probes, struct probed *probed, struct row *row);
void branch_counts_free(struct probes *probes);

/* Returns the branch of a site that has one, and its function. */
struct branch *branch_of_site(const struct probes *probes, uint32_t site,
			      const struct probed **owner);
/* The caller frees it. */
char *goal_name(const struct probes *probes, pid_t pid, uint64_t address);
