/* Finds where functions were inlined, from DWARF. */
#pragma once

#include "binary/object.h"

struct inlined {
	char *name;
	ARRAY(Dwarf_Die) copies;
	struct strings places; /* "caller (file.c:12)" */
};

typedef ARRAY(struct inlined) inlined_list_t;

inlined_list_t inlined_find(struct object *object, const char *pattern);
/* The same in the compilation unit of the function at that address. */
inlined_list_t inlined_find_in_unit(struct object *object, uint64_t address, const char *pattern);
void inlined_free(inlined_list_t *list);

/* Whether the search would keep the user waiting for seconds. */
bool inlined_is_slow(struct object *object);
