#include "binary/dwarf_units.h"

#include <dwarf.h>
#include <unistd.h>

enum {
	COMPRESSED_BY_ZSTD = 2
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

const char *dwarf_symbol(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute))
		       ?: dwarf_diename(die);
}
