/* Who can get to a byte of x86 code, other than from the instruction before it. */
#pragma once

#include "backend/hooks/codegen/patch_ranges.h"

/* Whether anything leads into that range of bytes. */
bool ways_in_any(const struct windows *windows, struct range range);
/* The first of the function's own jumps that go to this address or past it. */
size_t ways_in_first_jump(const struct windows *windows, uint64_t address);
