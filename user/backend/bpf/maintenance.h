/* A thread that changes the links of uprobes during a run, where that cannot wait for the display.
 */
#pragma once

#include "backend/bpf/internal.h"

void upkeep_start(struct probes *probes);
/* Keeps it away from the targets and their links, or lets it go on. */
void upkeep_hold(struct probes *probes, bool hold);
/* Takes the links, and closes them in the background. */
void upkeep_close(struct probes *probes, fds_t *links);
void upkeep_stop(struct probes *probes);
void upkeep_status(const struct probes *probes, struct session_status *status);
void upkeep_free(struct probes *probes);
