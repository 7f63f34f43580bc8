/* Finds a function's branches, and places a probe on each. */
#pragma once

#include "decode/code.h"
#include "sites/target.h"

/* Expects the sites of its entry and exits. Returns NULL, or why it cannot be done. */
const char *branch_sites_place(struct target *target, const struct function_code *code,
			       bool probed);
