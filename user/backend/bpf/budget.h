/* Keeps the probes' cost within the share of the time that --max-overhead gives. */
#pragma once

#include "backend/bpf/internal.h"

/* These do nothing in a run that has no budget. */
void budget_start(struct probes *probes);
/* For a target that is attached during the run, and one that is taken off. */
void budget_add(struct probes *probes, struct probed *probed);
void budget_remove(struct probes *probes, const struct probed *probed);
void budget_stop(struct probes *probes);
/* Adds how much of the time since the last call its probes were on. */
void budget_collect(struct probes *probes, const struct probed *probed, struct row *row);
void budget_free(struct probes *probes);
