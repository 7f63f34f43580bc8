/* Indexes DWARF's units and functions by address, and descends into inlined calls. */
#include "binary/source_frames.h"

#include <dwarf.h>

#include "binary/dwarf_units.h"
#include "binary/source.h"

enum {
	MOST_NESTING = 256
};

struct stretch {
	struct range range;
	Dwarf_Die die;
	size_t unit;
};

typedef ARRAY(struct stretch) stretches_t;

struct unit {
	stretches_t functions;
	bool indexed;
};

struct source_index {
	stretches_t stretches; /* of the units */
	ARRAY(struct unit) units;
};

static int compare_stretches(const void *left, const void *right)
{
	return COMPARE(((const struct stretch *)left)->range.start,
		       ((const struct stretch *)right)->range.start);
}

static int compare_with_stretch(const void *address, const void *stretch)
{
	struct range range = ((const struct stretch *)stretch)->range;

	return *(const uint64_t *)address < range.start ? -1
							: *(const uint64_t *)address >= range.end;
}

/* The linker leaves the code that it has dropped at address 0. */
static void add_stretches(stretches_t *stretches, Dwarf_Die *die, size_t unit)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start && start < end)
			APPEND(*stretches, { { start, end }, *die, unit });
}

struct source_index *source_index_new(struct object *object)
{
	struct source_index *index = xcalloc(1, sizeof(*index));
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; dwarf_next_source_unit(object, &unit, &die);) {
		add_stretches(&index->stretches, &die, index->units.count);
		APPEND(index->units, {});
	}
	SORT(index->stretches, compare_stretches);
	return index;
}

void source_index_free(struct source_index *index)
{
	EACH (unit, index->units)
		free(unit->functions.at);
	free(index->units.at);
	free(index->stretches.at);
	free(index);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void add_functions(stretches_t *functions, Dwarf_Die *scope, int depth)
{
	EACH_CHILD (die, scope) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_stretches(functions, &die, 0);
		/* gcc puts a lambda's code into its class, inside the function that has it. */
		if (depth < MOST_NESTING && tag != DW_TAG_inlined_subroutine &&
		    tag != DW_TAG_enumeration_type)
			add_functions(functions, &die, depth + 1);
	}
}

static struct source_place place_of(Dwarf_Die *unit, const char *file, uint64_t line)
{
	Dwarf_Attribute attribute;
	const char *folder =
		dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));

	return (struct source_place){ file && line ? source_path(folder, file) : NULL, line };
}

static struct source_place place_in(Dwarf_Die *die, int file_name, int line_name)
{
	Dwarf_Die unit;
	const char *file = dwarf_file_named(die, file_name, &unit);

	return file ? place_of(&unit, file, dwarf_number(die, line_name)) : (struct source_place){};
}

/* Adds the frames from the innermost up to that of the function or inlined call. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void descend(source_frames_t *frames, Dwarf_Die *scope, uint64_t address, int depth)
{
	EACH_CHILD (die, scope) {
		int tag = dwarf_tag(&die);

		if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
		    depth == MOST_NESTING || dwarf_haspc(&die, address) <= 0)
			continue;
		descend(frames, &die, address, depth + 1);
		if (tag == DW_TAG_lexical_block)
			return;
		struct source_frame *inner = &frames->at[frames->count - 1];

		inner->symbol = dwarf_symbol(&die) ?: "[inlined]";
		inner->declared = place_in(&die, DW_AT_decl_file, DW_AT_decl_line);
		APPEND(*frames, { .at = place_in(&die, DW_AT_call_file, DW_AT_call_line) });
		return;
	}
}

source_frames_t source_frames_at(struct source_index *index, uint64_t address)
{
	struct stretch *of_unit = SEARCH(index->stretches, &address, compare_with_stretch);
	source_frames_t frames = {};
	int line = 0;

	if (!of_unit)
		return frames;
	struct unit *unit = &index->units.at[of_unit->unit];

	if (!unit->indexed) {
		add_functions(&unit->functions, &of_unit->die, 0);
		SORT(unit->functions, compare_stretches);
		unit->indexed = true;
	}
	struct stretch *function = SEARCH(unit->functions, &address, compare_with_stretch);
	Dwarf_Line *row = dwarf_getsrc_die(&of_unit->die, address);

	dwarf_lineno(row, &line);
	APPEND(frames, { .at = place_of(&of_unit->die, dwarf_linesrc(row, NULL, NULL), line) });
	if (function) {
		descend(&frames, &function->die, address, 0);
		frames.at[frames.count - 1].declared =
			place_in(&function->die, DW_AT_decl_file, DW_AT_decl_line);
	}
	return frames;
}
