/* Reads an object's symbols, from itself and from its separate debug file. */
#include "binary/object.h"

#include <string.h>
#include <unistd.h>

enum {
	VERSION_HIDDEN = 0x8000,
};

/* It finds debug files by build id, by debug link, and from the servers in DEBUGINFOD_URLS. */
static Dwfl_Module *module_of(struct object *object)
{
	if (object->dwfl)
		return object->module;
	SCOPED char *path = concat(object->root, object->path, NULL);

	object->debug_folders = formatted(":.debug:%s/usr/lib/debug:/usr/lib/debug", object->root);
	object->callbacks = (Dwfl_Callbacks){ .find_debuginfo = dwfl_standard_find_debuginfo,
					      .debuginfo_path = &object->debug_folders };
	object->dwfl = dwfl_begin(&object->callbacks);
	object->module = dwfl_report_elf(object->dwfl, path, path, dup(object->fd), 0, true);
	return object->module;
}

Elf *object_symbol_file(struct object *object)
{
	GElf_Addr address;
	GElf_Sym symbol;
	Elf *elf = NULL;

	dwfl_module_getsym_info(module_of(object), 1, &symbol, &address, NULL, &elf, NULL);
	return elf;
}

Dwarf *object_dwarf(struct object *object)
{
	Dwarf_Addr bias;

	return dwfl_module_getdwarf(module_of(object), &bias);
}

/* The version of a dynamic symbol that only older programs link to, or NULL. */
static const char *hidden_version(Elf *elf, Elf_Data *versions, int index)
{
	GElf_Verdef definition;
	GElf_Versym version;
	GElf_Verdaux name;
	GElf_Shdr header;

	if (!gelf_getversym(versions, index, &version) || !(version & VERSION_HIDDEN))
		return NULL;
	Elf_Data *data = elf_getdata(find_section(elf, ".gnu.version_d", &header), NULL);

	for (size_t at = 0; data && at < data->d_size && gelf_getverdef(data, (int)at, &definition);
	     at += definition.vd_next ?: data->d_size)
		if (definition.vd_ndx == (version & ~VERSION_HIDDEN) &&
		    gelf_getverdaux(data, (int)(at + definition.vd_aux), &name))
			return elf_strptr(elf, header.sh_link, name.vda_name);
	return NULL;
}

static enum symbol_kind kind_of(const struct object *object, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (type == STT_GNU_IFUNC)
		return SYMBOL_IFUNC;
	/* Assembly often leaves the type out. */
	if (type == STT_FUNC || (type == STT_NOTYPE && object_offset(object, symbol->st_value)))
		return SYMBOL_FUNCTION;
	return SYMBOL_DATA;
}

static bool read_table(struct object *object, Elf *elf, const char *table, Elf_Data *versions)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(find_section(elf, table, &header), NULL);
	const char *file = NULL;
	uint32_t unit = 0;
	GElf_Sym entry;

	for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_strptr(elf, header.sh_link, entry.st_name) ?: "";

		if (GELF_ST_TYPE(entry.st_info) == STT_FILE) {
			/* Hidden symbols come after a file with no name. */
			file = *name ? name : NULL;
			unit++;
			continue;
		}
		/* '$' starts arm64's mapping symbols, and .dynsym has the versioned ones. */
		if (entry.st_shndx == SHN_UNDEF || !*name || *name == '$' ||
		    (!object->go && strchr(name, '@')))
			continue;
		bool local = GELF_ST_BIND(entry.st_info) == STB_LOCAL && file;

		APPEND(object->symbols.all, { .address = entry.st_value,
					      .size = entry.st_size,
					      .name = name,
					      .version = hidden_version(elf, versions, i),
					      .file = local ? file : NULL,
					      .unit = local ? unit : 0,
					      .kind = kind_of(object, &entry),
					      .global = !local,
					      .untyped = GELF_ST_TYPE(entry.st_info) == STT_NOTYPE,
					      .exported = header.sh_type == SHT_DYNSYM });
	}
	return data;
}

const struct symbols *object_symbols(struct object *object)
{
	GElf_Shdr header;

	if (object->has_symbols)
		return &object->symbols;
	object->has_symbols = true;
	object->symbols.literal = object->go;
	read_table(object, object->elf, ".dynsym",
		   elf_getdata(find_section(object->elf, ".gnu.version", &header), NULL));
	object->stripped = !read_table(object, object->elf, ".symtab", NULL) &&
			   !read_table(object, object_symbol_file(object), ".symtab", NULL) &&
			   !object_read_go_symbols(object);
	symbols_sort(&object->symbols);
	object->ocaml = symbols_named(&object->symbols, "caml_call_gc");
	return &object->symbols;
}
