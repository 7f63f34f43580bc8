/* Gathers the symbols that match a pattern into functions as the source has them. */
#pragma once

#include "binary/symbols.h"
#include "support/text.h"

struct function {
	char *name;
	const struct symbol *symbol;
	symbol_list_t pieces; /* itself, its clones, and their cold parts */
	struct strings aliases;
};

struct functions {
	struct function *at;
	size_t count, capacity;
	bool exact;		   /* the pattern was a name, not a glob */
	const struct symbol *data; /* a match that is not code */
};

struct functions functions_find(const struct symbols *symbols, const char *pattern);
void functions_free(struct functions *functions);
void functions_suggest(const struct symbols *symbols, struct suggestions *suggestions);
