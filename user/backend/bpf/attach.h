/* Attaches targets' sites, in as few links as the kernel allows. */
#pragma once

#include "backend/bpf/internal.h"

typedef ARRAY(uint32_t) indexes_t;

/*
 * Takes targets that have consecutive ids. Failures are left in each one's `error`. The sites where
 * tail calls lead are left to attach_tail_probes(), unless the run has a budget.
 */
void attach_targets(struct probes *probes, struct probed *first, const struct target *targets,
		    size_t count, fds_t *links);

/*
 * Attaches the tail-call sites that are still enabled. `firsts` gets the first site of each link.
 */
void attach_tail_probes(struct probes *probes, struct probed *first, size_t count, bool again,
			fds_t *links, indexes_t *firsts);

/* Puts back the links of targets that have had them. It is safe beside collecting. */
bool attach_again(struct probes *probes, struct probed *first, size_t count, fds_t *links);
