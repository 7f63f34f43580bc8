/* A stripped Go program still names its functions, in the table that its runtime uses. */
#include "binary/object.h"

#include <string.h>

/* Go 1.18, and 1.20 onwards. */
static const uint32_t magics[] = { 0xfffffff0, 0xfffffff1 };

struct table_header {
	uint32_t magic, sizes;
	uint64_t functions, files, text;
	uint64_t names, units, file_names, programs, entries; /* offsets in the table */
};

/* The next entry's offset is where this function ends. */
struct table_entry {
	uint32_t offset, details, next_offset;
};

struct function_details {
	uint32_t offset, name;
};

static bool copy_out(const Elf_Data *data, uint64_t at, void *into, size_t size)
{
	if (at > data->d_size || size > data->d_size - at)
		return false;
	memcpy(into, (const char *)data->d_buf + at, size);
	return true;
}

static bool read_function(const Elf_Data *data, const struct table_header *header, uint64_t index,
			  struct symbol *symbol)
{
	struct function_details details;
	struct table_entry entry;

	if (!copy_out(data, header->entries + index * offsetof(struct table_entry, next_offset),
		      &entry, sizeof(entry)) ||
	    !copy_out(data, header->entries + entry.details, &details, sizeof(details)) ||
	    details.offset != entry.offset || entry.next_offset < entry.offset)
		return false;
	uint64_t name = header->names + details.name;

	if (name >= data->d_size ||
	    !memchr((const char *)data->d_buf + name, '\0', data->d_size - name))
		return false;
	*symbol = (struct symbol){ header->text + entry.offset, entry.next_offset - entry.offset,
				   (const char *)data->d_buf + name, .global = true };
	return true;
}

bool object_read_go_symbols(struct object *object)
{
	GElf_Shdr section;
	Elf_Data *data = elf_getdata(
		find_section(object->elf, ".gopclntab", &section)
			?: find_section(object->elf, ".data.rel.ro.gopclntab", &section),
		NULL);
	struct table_header header;
	struct symbol symbol;

	/* Where the start of the code is left to a relocation, a guess could put probes anywhere.
	 */
	if (!data || !copy_out(data, 0, &header, sizeof(header)) ||
	    (header.magic != magics[0] && header.magic != magics[1]) ||
	    !object_offset(object, header.text))
		return false;
	for (uint64_t i = 0; i < header.functions && read_function(data, &header, i, &symbol); i++)
		APPEND(object->symbols.all, symbol);
	return true;
}
