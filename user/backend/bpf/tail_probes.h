/*
 * The probes in functions that only tail calls lead to. Such a function, as free() is, may mostly
 * be called in other ways. Those stray traps may cost no more than the targets' own.
 */
#pragma once

#include "backend/bpf/internal.h"

void tail_probes_add(struct probes *probes, struct probed *first, size_t count);
/* Takes the probes off the functions with the most strays, until the rest fit. */
void tail_probes_weigh(struct probes *probes);
/* Lets go of the links whose sites have lost their flags. With `all`, makes every one anew. */
void tail_probes_renew(struct probes *probes, bool all);
void tail_probes_note(const struct probes *probes);
/* Leaves their links among the run's. */
void tail_probes_free(struct probes *probes);
