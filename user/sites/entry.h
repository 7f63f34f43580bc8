/* Chooses the instruction that carries a function's entry probe. */
#pragma once

#include "decode/code.h"

/*
 * Returns NULL if there is none. It is not always the first: the kernel emulates some
 * instructions, which costs a quarter of stepping one, and there are some that it must not probe.
 */
const struct insn *entry_choose(const struct function_code *code, const struct piece *piece);
