/* Indexes the inlined calls of an object's DWARF. */
#include "binary/inlined.h"

#include <dwarf.h>
#include <inttypes.h>
#include <libiberty/splay-tree.h>
#include <string.h>

#include "binary/dwarf_units.h"
#include "binary/names.h"

enum {
	MOST_NESTING = 256,
	SLOW_BYTES = 64 << 20
};

struct search {
	struct pattern pattern;
	inlined_list_t found;
	splay_tree places; /* in that list, by name */
	Dwarf_Die unit;
};

static void add_place(struct search *search, Dwarf_Die *die, const char *symbol, Dwarf_Die *caller)
{
	SCOPED char *name = name_with_parameters(symbol);
	SCOPED char *outer = name_without_parameters((caller ? dwarf_symbol(caller) : NULL) ?: "?");
	splay_tree_node known = splay_tree_lookup(search->places, (splay_tree_key)name);
	const char *file = NULL;
	Dwarf_Files *files;

	struct inlined *inlined = known ? &search->found.at[known->value]
					: APPEND(search->found, { .name = xstrdup(name) });

	splay_tree_insert(search->places, (splay_tree_key)inlined->name,
			  inlined - search->found.at);
	if (!dwarf_getsrcfiles(&search->unit, &files, NULL))
		file = dwarf_filesrc(files, dwarf_number(die, DW_AT_call_file), NULL, NULL);
	APPEND(inlined->copies, *die);
	APPEND(inlined->places, formatted("%s (%s:%" PRIu64 ")", outer, lbasename(file ?: "?"),
					  dwarf_number(die, DW_AT_call_line)));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void walk(struct search *search, Dwarf_Die *parent, Dwarf_Die *caller, int depth)
{
	Dwarf_Die die;

	if (depth == MOST_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);
		const char *symbol = tag == DW_TAG_inlined_subroutine ? dwarf_symbol(&die) : NULL;

		/* Artificial ones are wrappers, such as those of _FORTIFY_SOURCE. */
		if (symbol && pattern_match(&search->pattern, symbol) &&
		    !dwarf_hasattr_integrate(&die, DW_AT_artificial))
			add_place(search, &die, symbol, caller);
		if (tag == DW_TAG_subprogram)
			walk(search, &die, &die, depth + 1);
		else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
			 tag == DW_TAG_namespace || tag == DW_TAG_structure_type)
			walk(search, &die, caller, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

static inlined_list_t search_units(struct object *object, const char *pattern,
				   const Dwarf_Die *only)
{
	struct search search = { .places = splay_tree_new(splay_tree_compare_strings, NULL, NULL) };

	pattern_init(&search.pattern, pattern);
	if (only) {
		search.unit = *only;
		walk(&search, &search.unit, NULL, 0);
	}
	for (Dwarf_CU *unit = NULL; !only && dwarf_next_source_unit(object, &unit, &search.unit);)
		walk(&search, &search.unit, NULL, 0);
	pattern_free(&search.pattern);
	splay_tree_delete(search.places);
	return search.found;
}

inlined_list_t inlined_find(struct object *object, const char *pattern)
{
	return search_units(object, pattern, NULL);
}

inlined_list_t inlined_find_in_unit(struct object *object, uint64_t address, const char *pattern)
{
	Dwarf_Die unit, function;

	return dwarf_function_at(object, address, pattern, &unit, &function)
		       ? search_units(object, pattern, &unit)
		       : (inlined_list_t){};
}

void inlined_free(inlined_list_t *list)
{
	EACH (inlined, *list) {
		free(inlined->name);
		free(inlined->copies.at);
		strings_free(&inlined->places);
	}
	free(list->at);
}

bool inlined_is_slow(struct object *object)
{
	GElf_Shdr header;

	return find_section(object_symbol_file(object), ".debug_info", &header) &&
	       header.sh_size * (header.sh_flags & SHF_COMPRESSED ? 3 : 1) > SLOW_BYTES;
}
