/* The compilation units of an object's debug information, wherever it keeps them. */
#pragma once

#include "binary/object.h"

/* Start with a NULL unit. Of a split unit, the DIE is the one in its .dwo or .dwp file. */
bool dwarf_next_source_unit(struct object *object, Dwarf_CU **unit, Dwarf_Die *die);

/* Why debug information that the object has cannot be read, and the way round it. Else NULL. */
const char *dwarf_problem(struct object *object);

#define EACH_CHILD(die, parent)                                                                    \
	for (Dwarf_Die die, *die##_more = dwarf_child(parent, &die) ? NULL : &die; die##_more;     \
	     die##_more = dwarf_siblingof(&die, &die) ? NULL : &die)

/* These look in what the DIE is an instance of too. An attribute that is absent is 0. */
Dwarf_Word dwarf_number(Dwarf_Die *die, int name);
bool dwarf_referred(Dwarf_Die *die, int name, Dwarf_Die *referred);
/* The file that an attribute names, or NULL. `unit` gets the one that has the attribute. */
const char *dwarf_file_named(Dwarf_Die *die, int name, Dwarf_Die *unit);
/* A function's linkage name, else its name, or NULL. */
const char *dwarf_symbol(Dwarf_Die *die);

/* The function that has an address. Of several that the linker has folded, that of the symbol. */
bool dwarf_function_at(struct object *object, uint64_t address, const char *symbol, Dwarf_Die *unit,
		       Dwarf_Die *function);
