/* An IFUNC symbol is a resolver, which picks the real function when the program is loaded. */
#pragma once

#include "decode/code.h"

/*
 * Adds the implementations as entries. `as_here` says that the program's resolvers choose as
 * funcstat's own did. Returns NULL, or why there is nothing to probe.
 */
const char *ifunc_decode(struct function_code *code, const struct symbol *symbol, bool as_here);
