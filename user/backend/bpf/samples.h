/* The samples of top and profile. */
#pragma once

#include "backend/bpf/internal.h"
#include "process/unwind.h"

void samples_open(struct probes *probes, struct unwinder *unwinder);
void samples_free(struct probes *probes);
void samples_focus(struct probes *probes, const struct strings *callees);
void samples_want_stacks(struct probes *probes, bool wanted);

/* Takes in the threads that are blocked already. */
void samples_start(struct probes *probes);
void samples_add(struct probes *probes, const struct place_record *record);
void samples_resume(struct probes *probes, const struct resume_record *record);
/* Returns the time at which to call it again. */
uint64_t samples_tend(struct probes *probes);
void samples_collect(struct probes *probes, uint32_t bank, struct profile *profile);
const hot_spots_t *samples_hot_spots(const struct probes *probes);
