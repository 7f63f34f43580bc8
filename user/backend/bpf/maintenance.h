/*
 * A thread that changes the links of uprobes during a run, where that cannot wait for the display.
 */
#pragma once

#include "backend/bpf/internal.h"

void maintenance_start(struct probes *probes);
/* Keeps it away from the targets and their links, or lets it go on. */
void maintenance_hold(struct probes *probes, bool hold);
/* Takes the links, and closes them in the background. */
void maintenance_close(struct probes *probes, fds_t *links);
void maintenance_stop(struct probes *probes);
void maintenance_status(const struct probes *probes, struct session_status *status);
void maintenance_free(struct probes *probes);
