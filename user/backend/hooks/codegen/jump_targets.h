/* Finds the jump targets in x86 code, which a patch must not cover. */
#pragma once

#include "backend/hooks/codegen/patch_ranges.h"

/* Whether anything leads into that range of bytes. */
bool is_jump_target(const struct patch_ranges *ranges, struct range range);
/* The first of the function's own jumps that go to this address or past it. */
size_t first_jump_to(const struct patch_ranges *ranges, uint64_t address);
