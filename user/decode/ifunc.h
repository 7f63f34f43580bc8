/* An IFUNC symbol is a resolver, which picks the real function when the program is loaded. */
#pragma once

#include "decode/outline.h"

/*
 * Adds the implementations as entries. `as_here` says that the program's resolvers choose as
 * funcstat's own did. Returns NULL, or why there is nothing to probe.
 */
const char *ifunc_outline(struct outline *outline, const struct symbol *symbol, bool as_here);
