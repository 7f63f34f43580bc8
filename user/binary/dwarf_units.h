/* The compilation units of an object's debug information, wherever it keeps them. */
#pragma once

#include "binary/object.h"

/* Start with a NULL unit. Of a split unit, the DIE is the one in its .dwo or .dwp file. */
bool dwarf_next_source_unit(struct object *object, Dwarf_CU **unit, Dwarf_Die *die);

/* Why debug information that the object has cannot be read, and the way round it. Else NULL. */
const char *dwarf_problem(struct object *object);
