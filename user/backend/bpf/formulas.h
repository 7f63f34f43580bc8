/* Hands the formulas to the BPF programs, with registers numbered as those see them. */
#pragma once

#include "backend/bpf/internal.h"

/* Whether fentry and fexit are given all that the site's formula reads. */
bool formula_suits_fentry(const struct probes *probes, const struct site *site);
void formula_write(struct probes *probes, const struct site *site);
