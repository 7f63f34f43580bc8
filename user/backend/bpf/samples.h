/* Turns samples by address into samples by function. */
#pragma once

#include "backend/bpf/internal.h"
#include "process/unwind.h"

void samples_collect(struct probes *probes, uint32_t bank);
const hot_spots_t *samples_hot_spots(const struct probes *probes);
void samples_free(struct probes *probes);
void samples_focus(struct probes *probes, const struct strings *callees);
void samples_add_caller(struct probes *probes, struct unwinder *unwinder,
			const struct place_record *record);
