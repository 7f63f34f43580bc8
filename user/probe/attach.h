/* Attaches targets' sites, in as few links as the kernel allows. */
#pragma once

#include "probe/internal.h"

/* Takes targets that have consecutive ids. Failures are left in each one's `error`. */
void attach_targets(struct probes *probes, struct probed *first, const struct target *targets,
		    size_t count, fds_t *links);

/* Puts back the links of a target that has had them. It is safe beside collecting. */
bool attach_again(struct probes *probes, struct probed *probed, const struct target *target);
