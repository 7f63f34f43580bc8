/* Turns samples by address into samples by function. */
#pragma once

#include "probe/internal.h"

void samples_collect(struct probes *probes, uint32_t bank);
const hot_spots_t *samples_hot_spots(const struct probes *probes);
void samples_free(struct probes *probes);
