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
void inlined_free(inlined_list_t *list);

/* Whether the search would keep the user waiting for seconds. */
bool inlined_is_slow(struct object *object);
