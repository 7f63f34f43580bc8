/* A table of code objects by their address. Python's own would compare their contents. */
#include <stdlib.h>

#include "runtime/python/agent.h"

static struct known_code *table;
static size_t capacity, count;

static struct known_code *place_of(object *code)
{
	size_t at = (uintptr_t)code * 0x9e3779b97f4a7c15 >> 32;

	while (table[at & (capacity - 1)].code && table[at & (capacity - 1)].code != code)
		at++;
	return &table[at & (capacity - 1)];
}

const struct known_code *code_find(object *code)
{
	const struct known_code *known = table ? place_of(code) : NULL;

	return known && known->code ? known : NULL;
}

static bool grow(void)
{
	size_t before = capacity, wanted = capacity ? 2 * capacity : 256;
	struct known_code *old = table, *fresh = calloc(wanted, sizeof(*fresh));

	if (!fresh)
		return false;
	table = fresh;
	capacity = wanted;
	for (size_t i = 0; i < before; i++)
		if (old[i].code)
			*place_of(old[i].code) = old[i];
	free(old);
	return true;
}

bool code_keep(object *code, struct funcstat_region *region)
{
	if (2 * count >= capacity && !grow())
		return false;
	Py_IncRef(code);
	*place_of(code) = (struct known_code){ code, region };
	count++;
	return true;
}

size_t codes_count(void)
{
	return count;
}

/* Giving one up can run any code, so the table is empty by then. */
void codes_forget(void (*before)(object *code))
{
	struct known_code *old = table, *end = table + capacity;

	table = NULL;
	capacity = count = 0;
	for (const struct known_code *known = old; known < end; known++) {
		if (known->code && before)
			before(known->code);
		Py_DecRef(known->code);
	}
	free(old);
}
