/* Gives a target its id, its sites in the map, and its description for the profile. */
#pragma once

#include "backend/bpf/internal.h"

/* NULL if the maps are full. */
struct probed *probed_new(struct probes *probes, const struct target *target);
void probed_plan_fentry(struct probes *probes, struct probed *probed, const struct target *target);
void probed_write_sites(struct probes *probes, struct probed *probed, const struct target *target);
/* What the probes add to a call, in ns, if it takes its most expensive exit. */
uint64_t probed_cost(const struct probes *probes, const struct probed *probed);

struct bpf_program *trampoline_program(const struct probes *probes, int slot, bool exit);
