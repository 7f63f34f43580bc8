/* Walks compilation units, split ones too, and reads DIEs' attributes. */
#include "binary/dwarf_units.h"

#include <dwarf.h>
#include <string.h>
#include <unistd.h>

enum {
	COMPRESSED_BY_ZSTD = 2,
	MOST_NESTING = 32
};

bool dwarf_next_source_unit(struct object *object, Dwarf_CU **unit, Dwarf_Die *die)
{
	Dwarf *dwarf = object_dwarf(object);
	Dwarf_Die split;
	uint8_t type;

	if (!dwarf || dwarf_get_units(dwarf, *unit, unit, NULL, &type, die, &split))
		return false;
	if (type == DW_UT_skeleton && split.addr)
		*die = split;
	return die->addr;
}

static bool has_zstd_section(Elf *elf)
{
	GElf_Chdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
		if (gelf_getchdr(section, &header) && header.ch_type == COMPRESSED_BY_ZSTD)
			return true;
	return false;
}

static bool lacks_split_unit(Dwarf *dwarf)
{
	Dwarf_Die split;
	uint8_t type;

	for (Dwarf_CU *unit = NULL;
	     dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, &split);)
		if (type == DW_UT_skeleton && !split.addr)
			return true;
	return false;
}

const char *dwarf_problem(struct object *object)
{
	Dwarf *dwarf = object_dwarf(object);
	SCOPED char *package = concat(object->root, object->path, ".dwp", NULL);

	/* libdw unpacks each section that it can read. */
	if (has_zstd_section(object_symbol_file(object)) && !dwarf)
		return "its DWARF is compressed with zstd, which takes libdw 0.189. Use objcopy "
		       "--decompress-debug-sections";
	if (!lacks_split_unit(dwarf))
		return NULL;
	if (!access(package, F_OK))
		return "its split DWARF is in a .dwp package, which takes libdw 0.191. Keep the "
		       ".dwo "
		       "files";
	return "a .dwo file of its split DWARF is missing. Put it where it was built, or beside "
	       "the "
	       "program";
}

Dwarf_Word dwarf_number(Dwarf_Die *die, int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value);
	return value;
}

bool dwarf_referred(Dwarf_Die *die, int name, Dwarf_Die *referred)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), referred);
}

/* A file's number is of the unit that has the attribute, which after LTO can be another. */
const char *dwarf_file_named(Dwarf_Die *die, int name, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ||
	    !dwarf_cu_die(attribute.cu, unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, number, NULL, NULL);
}

const char *dwarf_symbol(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute))
		       ?: dwarf_diename(die);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void find_function(Dwarf_Die *scope, uint64_t address, const char *symbol,
			  Dwarf_Die *function, int depth)
{
	EACH_CHILD (die, scope) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram && dwarf_haspc(&die, address) > 0 &&
		    (!function->addr || !strcmp(dwarf_symbol(&die) ?: "", symbol)))
			*function = die;
		else if (depth < MOST_NESTING &&
			 (tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
			  tag == DW_TAG_class_type || tag == DW_TAG_subprogram ||
			  tag == DW_TAG_module))
			find_function(&die, address, symbol, function, depth + 1);
	}
}

bool dwarf_function_at(struct object *object, uint64_t address, const char *symbol, Dwarf_Die *unit,
		       Dwarf_Die *function)
{
	*function = (Dwarf_Die){};
	for (Dwarf_CU *next = NULL; !function->addr && dwarf_next_source_unit(object, &next, unit);)
		if (dwarf_haspc(unit, address) > 0)
			find_function(unit, address, symbol, function, 0);
	return function->addr;
}
