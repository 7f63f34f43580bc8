/* Moves results out of the maps and into a profile. */
#pragma once

#include "backend/bpf/internal.h"

struct collector *collector_new(const struct probes *probes);
void collector_start(struct probes *probes);
/* Waits for the handlers that are still writing. */
void collector_stop(struct probes *probes);
void collector_collect(struct probes *probes, struct profile *profile);
void collector_status(const struct probes *probes, struct session_status *status);
void collector_free(struct probes *probes);
