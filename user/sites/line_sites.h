/* Source lines, from DWARF. */
#pragma once

#include "sites/span_sites.h"

struct lines {
	const char *file; /* or the end of its path */
	int first, last;
};

struct statement {
	uint64_t address;
	const char *file, *folder; /* which a relative file is in */
	int line;
};

typedef ARRAY(struct statement) statements_t;

/* Where statements begin: those of a file, or with NULL those in a range of code. */
statements_t lines_statements(struct object *object, const char *file, struct range range);

/* Adds the sites of every copy of the lines to the placer's target. */
const char *lines_place(struct span_placer *placer, const struct lines *lines);
/* The same for all of one inlined call. */
const char *lines_place_inlined(struct span_placer *placer, Dwarf_Die *copy);
/* The line that an instruction is of. Its file is NULL if that is not known. */
struct statement lines_at(struct object *object, uint64_t address);
