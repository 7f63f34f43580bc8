/* Finds a function's branches, and places a probe on each. */
#pragma once

#include "decode/outline.h"
#include "sites/target.h"

/* Expects the sites of its entry and exits. Returns NULL, or why it cannot be done. */
const char *branch_sites_place(struct target *target, const struct outline *outline, bool probed);
