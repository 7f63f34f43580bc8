/* A table of symbols, of an ELF object or of the kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/array.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_IFUNC,
	SYMBOL_DATA,
};

struct symbol {
	uint64_t address, size;
	const char *name;
	const char *version; /* only if it is not the default one */
	const char *file;    /* the source file of a static symbol, or the kernel module */
	uint32_t unit;	     /* tells files of one name apart */
	uint8_t kind;
	bool global;
	bool untyped;  /* it is only taken for a function, as it is among the code */
	bool exported; /* the dynamic loader can find it */
};

typedef ARRAY(const struct symbol *) symbol_list_t;

struct symbols {
	ARRAY(struct symbol) all; /* by address, the best name of each first */
	bool literal;		  /* a dot in a name does not start a compiler's suffix */
};

void symbols_sort(struct symbols *symbols);

/* The function that holds an address, or NULL. */
const struct symbol *symbols_at(const struct symbols *symbols, uint64_t address);
/* The same for a function or a variable. */
const struct symbol *symbols_holding(const struct symbols *symbols, uint64_t address);
const struct symbol *symbols_named(const struct symbols *symbols, const char *name);

/* The name to show for code in this symbol. The caller frees it. */
char *function_name(const struct symbols *symbols, const struct symbol *symbol);
