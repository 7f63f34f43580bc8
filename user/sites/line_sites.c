/* Maps source lines and inlined calls to instructions. */
#include "sites/line_sites.h"

#include <dwarf.h>
#include <limits.h>
#include <string.h>

#include "binary/cfi.h"
#include "binary/dwarf_units.h"
#include "support/text.h"

enum {
	MOST_NESTING = 256
};

static bool is_file(const char *path, const char *name)
{
	while (starts_with(name, "./"))
		name += 2;
	size_t length = path ? strlen(path) : 0, wanted = strlen(name);

	return path && length >= wanted && !strcmp(path + length - wanted, name) &&
	       (length == wanted || path[length - wanted - 1] == '/');
}

static bool is_among(const struct lines *lines, const char *file, int line)
{
	return line >= lines->first && line <= lines->last && is_file(file, lines->file);
}

static bool names_file(Dwarf_Die *unit, const char *name)
{
	Dwarf_Files *files;
	size_t count;

	if (dwarf_getsrcfiles(unit, &files, &count))
		return false;
	while (count--)
		if (is_file(dwarf_filesrc(files, count, NULL, NULL), name))
			return true;
	return false;
}

static void add_statements(struct object *object, Dwarf_Die *unit, const char *file,
			   struct range range, statements_t *found)
{
	Dwarf_Attribute attribute;
	const char *folder =
		dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(unit, &rows, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		struct statement statement = { .file = dwarf_linesrc(row, NULL, NULL),
					       .folder = folder };
		bool begins, ends;

		dwarf_linebeginstatement(row, &begins);
		dwarf_lineendsequence(row, &ends);
		dwarf_lineaddr(row, &statement.address);
		dwarf_lineno(row, &statement.line);
		if (begins && !ends && statement.line && statement.file &&
		    object_offset(object, statement.address) &&
		    (file ? is_file(statement.file, file) : range_holds(range, statement.address)))
			APPEND(*found, statement);
	}
}

statements_t lines_statements(struct object *object, const char *file, struct range range)
{
	statements_t found = {};
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; dwarf_next_source_unit(object, &unit, &die);)
		if (file || dwarf_haspc(&die, range.start) > 0)
			add_statements(object, &die, file, range, &found);
	return found;
}

/* The copies of the lines in one unit. */
struct search {
	struct span_placer *placer;
	const struct lines *lines;
	Dwarf_Die unit;
	statements_t statements; /* all of the unit's */
	ARRAY(Dwarf_Die) copies; /* of the function that has the lines */
	int declared_at;
	bool whole; /* all of a copy is wanted, whatever its lines */
};

static const char *file_of(Dwarf_Die *die, int name)
{
	return dwarf_file_named(die, name, &(Dwarf_Die){});
}

static bool has_code_at(struct search *search, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&search->unit, address);
	int line;

	return row && !dwarf_lineno(row, &line) &&
	       is_among(search->lines, dwarf_linesrc(row, NULL, NULL), line);
}

static int line_at(struct search *search, uint64_t address)
{
	int line = 0;

	dwarf_lineno(dwarf_getsrc_die(&search->unit, address), &line);
	return line;
}

static uint64_t start_of(Dwarf_Die *die)
{
	Dwarf_Addr base, start = 0, end;

	dwarf_ranges(die, 0, &base, &start, &end);
	return start;
}

static bool is_inlined_from(const struct lines *lines, Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_inlined_subroutine &&
	       is_among(lines, file_of(die, DW_AT_call_file),
			(int)dwarf_number(die, DW_AT_call_line));
}

/* LLVM gives a line no code of its own, if all that it does is a call that was inlined. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static bool has_call_from(const struct lines *lines, Dwarf_Die *parent, int depth)
{
	EACH_CHILD (die, parent)
		if (is_inlined_from(lines, &die) ||
		    (dwarf_tag(&die) == DW_TAG_lexical_block && depth < MOST_NESTING &&
		     has_call_from(lines, &die, depth + 1)))
			return true;
	return false;
}

/* Of the functions with code of the lines, theirs is the one declared nearest before them. */
static void consider(struct search *search, Dwarf_Die *die)
{
	bool holds = false;
	int line;

	if (dwarf_decl_line(die, &line) || line > search->lines->last ||
	    line < search->declared_at ||
	    !is_file(file_of(die, DW_AT_decl_file), search->lines->file) ||
	    (line > search->lines->first && search->copies.count && line != search->declared_at))
		return;
	EACH (statement, search->statements)
		holds |= is_among(search->lines, statement->file, statement->line) &&
			 dwarf_haspc(die, statement->address) > 0;
	if (!holds && !has_code_at(search, start_of(die)) &&
	    !(start_of(die) && has_call_from(search->lines, die, 0)))
		return;
	if (line > search->declared_at)
		search->copies.count = 0;
	search->declared_at = line;
	APPEND(search->copies, *die);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void find_copies(struct search *search, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MOST_NESTING || dwarf_child(parent, &die))
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram ||
		    dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			consider(search, &die);
		find_copies(search, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

/* Of an inlined call, gcc may keep only the marks of its statements, with empty ranges. */
static void own_bare_statements(struct cfg *cfg, Dwarf_Die *call)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(call, next, &base, &start, &end)) > 0;) {
		struct node *node = cfg_at(cfg, start);

		if (node && node->wanted)
			node->foreign = false;
	}
}

/* What was inlined from the lines is theirs. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void want_inlined(struct search *search, struct cfg *cfg, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MOST_NESTING || dwarf_child(parent, &die))
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_lexical_block)
			want_inlined(search, cfg, &die, depth + 1);
		if (!is_inlined_from(search->lines, &die))
			continue;
		EACH (node, cfg->nodes) {
			if (dwarf_haspc(&die, node->insn->address) > 0) {
				node->wanted = true;
				node->foreign = false;
			}
		}
		own_bare_statements(cfg, &die);
	} while (!dwarf_siblingof(&die, &die));
}

/* Whether the address is in a function that was inlined into this one. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static bool is_inlined_into(Dwarf_Die *parent, uint64_t address, int depth)
{
	Dwarf_Die die;

	if (depth == MOST_NESTING || dwarf_child(parent, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine
			    ? dwarf_haspc(&die, address) > 0
			    : tag == DW_TAG_lexical_block &&
				      is_inlined_into(&die, address, depth + 1))
			return true;
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

/*
 * An inlined call can begin in what was inlined into it, and has begun by any call that it makes.
 */
static void begin_in_callees(struct search *search, struct cfg *cfg, Dwarf_Die *copy)
{
	EACH (statement, search->statements) {
		struct node *node = cfg_at(cfg, statement->address);

		if (node && node->wanted && is_inlined_into(copy, statement->address, 0))
			node->begins = true;
	}
	EACH (node, cfg->nodes) {
		const struct insn *insn = node->insn;

		node->begins |= node->wanted && (insn_calls(insn) ||
						 (insn->flow == FLOW_JUMP && !node->edges.count));
	}
}

/* The first line may have left no code where control comes in, as with the head of a loop. */
static void mark_restarts(struct search *search, struct cfg *cfg)
{
	const struct node *entry = NULL;
	int first = search->lines->last, entered = 0;

	EACH (node, cfg->order)
		entry = entry ?: (*node)->begins ? *node : NULL;
	EACH (statement, search->statements) {
		if (!is_among(search->lines, statement->file, statement->line))
			continue;
		first = statement->line < first ? statement->line : first;
		if (entry && !entered && statement->address == entry->insn->address)
			entered = statement->line;
	}
	EACH (statement, search->statements) {
		struct node *node = cfg_at(cfg, statement->address);

		if (node && node->begins &&
		    is_among(search->lines, statement->file, statement->line))
			node->restarts |= statement->line == first || statement->line == entered;
	}
}

static void mark_cfg(struct search *search, struct cfg *cfg, Dwarf_Die *copy)
{
	bool begun = false;

	EACH (statement, search->statements) {
		struct node *node = cfg_at(cfg, statement->address);
		bool own = is_among(search->lines, statement->file, statement->line);

		if (node && own && dwarf_haspc(copy, statement->address) > 0)
			node->begins = true;
		else if (node)
			node->foreign = true;
	}
	mark_restarts(search, cfg);
	EACH (node, cfg->nodes) {
		node->wanted = (search->whole || has_code_at(search, node->insn->address)) &&
			       dwarf_haspc(copy, node->insn->address) > 0;
		begun |= node->begins;
		/* clang does not always mark the test of a loop as a statement. */
		node->foreign |= !node->wanted && node->insn->flow == FLOW_BRANCH &&
				 line_at(search, node->insn->address);
	}
	/* Two copies in a row can share one entry of the line table. */
	EACH (node, cfg->order)
		if (!begun && (*node)->wanted)
			begun = (*node)->begins = true;
	want_inlined(search, cfg, copy, 0);
	if (search->whole || !begun)
		begin_in_callees(search, cfg, copy);
}

static const char *place_copy(struct search *search, Dwarf_Die *copy)
{
	struct span_placer *placer = search->placer;
	struct function_code code = { .object = placer->target->object };
	const char *problem;
	struct cfg cfg;

	code_add(&code, function_range(code.object, start_of(copy)), true, false);
	code_complete(&code);
	if (code.decoded) {
		cfg_build(&cfg, &code);
		mark_cfg(search, &cfg, copy);
		placer->code = &code;
		problem = span_place(placer, &cfg);
		placer->code = NULL;
		cfg_free(&cfg);
	} else {
		problem = code_problem(&code);
	}
	code_free(&code);
	/* Stack frames are at least 16 bytes apart. */
	placer->copy = (placer->copy + 1) % 16;
	return problem;
}

const char *lines_place(struct span_placer *placer, const struct lines *lines)
{
	struct search search = { placer, lines };
	struct object *object = placer->target->object;
	const char *problem = NULL;

	for (Dwarf_CU *unit = NULL;
	     !problem && dwarf_next_source_unit(object, &unit, &search.unit);) {
		if (!names_file(&search.unit, lines->file))
			continue;
		search.statements.count = search.copies.count = search.declared_at = 0;
		add_statements(object, &search.unit, NULL, (struct range){ 0, UINT64_MAX },
			       &search.statements);
		find_copies(&search, &search.unit, 0);
		EACH (copy, search.copies)
			problem = problem ?: place_copy(&search, copy);
	}
	free(search.statements.at);
	free(search.copies.at);
	return problem;
}

/* DWARF does not say where a function ends, but it is before any that it was inlined into. */
static struct lines lines_of(Dwarf_Die *copy)
{
	struct lines lines = { file_of(copy, DW_AT_decl_file) ?: "", 0, INT_MAX };
	SCOPED Dwarf_Die *scopes = NULL;
	int count = dwarf_getscopes_die(copy, &scopes);

	dwarf_decl_line(copy, &lines.first);
	for (int i = 1, line; i < count; i++)
		if (!dwarf_decl_line(&scopes[i], &line) && line > lines.first &&
		    is_among(&lines, file_of(&scopes[i], DW_AT_decl_file), line))
			lines.last = line - 1;
	return lines;
}

const char *lines_place_inlined(struct span_placer *placer, Dwarf_Die *copy)
{
	struct lines lines = lines_of(copy);
	struct search search = { placer, &lines, .whole = true };

	/* The linker may have dropped its function, or the compiler all of its code. */
	if (!object_offset(placer->target->object, start_of(copy)))
		return NULL;
	dwarf_diecu(copy, &search.unit, NULL, NULL);
	add_statements(placer->target->object, &search.unit, NULL, (struct range){ 0, UINT64_MAX },
		       &search.statements);
	const char *problem = place_copy(&search, copy);

	free(search.statements.at);
	return problem;
}

struct statement lines_at(struct object *object, uint64_t address)
{
	struct statement found = { address };
	Dwarf_Attribute attribute;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; !found.file && dwarf_next_source_unit(object, &unit, &die);) {
		Dwarf_Line *row =
			dwarf_haspc(&die, address) > 0 ? dwarf_getsrc_die(&die, address) : NULL;

		if (row && !dwarf_lineno(row, &found.line) && found.line) {
			found.file = dwarf_linesrc(row, NULL, NULL);
			found.folder = dwarf_formstring(
				dwarf_attr_integrate(&die, DW_AT_comp_dir, &attribute));
		}
	}
	return found;
}
