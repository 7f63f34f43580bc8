/*
 * Where a user function's values are. DWARF decides, piece by piece. The calling convention fills
 * in the rest, unless something shows that the compiler has left it.
 */
#pragma once

#include "value/location.h"

typedef ARRAY(Dwarf_Die) dies_t;

/* `dies` are those of the signature's parameters. */
void place_at_entry(struct signature *signature, const struct code_point *entry,
		    const struct symbol *symbol, const dies_t *dies);
void place_in_inlined_call(struct signature *signature, const struct code_point *start,
			   const dies_t *dies);
