/* Sorts and searches a table of symbols. */
#include "binary/symbols.h"

#include "binary/names.h"

#include <string.h>

/* Of the names of one address, the best is the one that its callers use. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return COMPARE(a->kind, b->kind)				      ?:
	       COMPARE(!a->size, !b->size)				      ?:
	       COMPARE(!!a->version, !!b->version)			      ?:
	       COMPARE(b->global, a->global)				      ?:
	       COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))	      ?:
	       COMPARE(strlen(a->name), strlen(b->name))		      ?:
	       strcmp(a->name, b->name);
}

void symbols_sort(struct symbols *symbols)
{
	SORT(symbols->all, compare_symbols);
}

const struct symbol *symbols_holding(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *all = symbols->all.at;
	size_t low = 0, high = symbols->all.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	/* Past labels, which have no size, to the first name of the nearest symbol that has. */
	while (low && !all[low - 1].size)
		low--;
	if (!low--)
		return NULL;
	while (low && all[low - 1].address == all[low].address)
		low--;
	return address - all[low].address < all[low].size ? &all[low] : NULL;
}

const struct symbol *symbols_at(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = symbols_holding(symbols, address);

	return symbol && symbol->kind != SYMBOL_DATA ? symbol : NULL;
}

const struct symbol *symbols_named(const struct symbols *symbols, const char *name)
{
	EACH (symbol, symbols->all)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

char *function_name(const struct symbols *symbols, const struct symbol *symbol)
{
	SCOPED char *base = xstrndup(symbol->name,
				     symbols->literal ? SIZE_MAX : name_split(symbol->name).length);
	char *name = name_with_parameters(base);

	return symbol->version ? reconcat(name, name, "@", symbol->version, NULL) : name;
}
