/* Reads the call sites of .gcc_except_table, for which libdw has no reader. */
#include "binary/landing_pads.h"

#include <dwarf.h>
#include <string.h>

struct cursor {
	const uint8_t *at, *end;
};

static uint64_t read_number(struct cursor *cursor, unsigned encoding)
{
	uint64_t number = 0;

	for (unsigned shift = 0; cursor->at < cursor->end && shift < 64;) {
		uint8_t byte = *cursor->at++;

		number |= (uint64_t)(encoding == DW_EH_PE_uleb128 ? byte & 0x7f : byte) << shift;
		shift += encoding == DW_EH_PE_uleb128 ? 7 : 8;
		if (encoding == DW_EH_PE_uleb128 ? byte < 0x80 : shift == 32)
			break;
	}
	return number;
}

static unsigned read_byte(struct cursor *cursor)
{
	return cursor->at < cursor->end ? *cursor->at++ : 0;
}

/* Returns false if they are not counted from the function's start. */
static bool add_call_sites(struct cursor table, uint64_t function, landing_pads_t *pads)
{
	if (read_byte(&table) != DW_EH_PE_omit)
		return false;
	if (read_byte(&table) != DW_EH_PE_omit)
		read_number(&table, DW_EH_PE_uleb128); /* where the types are */
	unsigned encoding = read_byte(&table);
	uint64_t size = read_number(&table, DW_EH_PE_uleb128);

	if (size < (uint64_t)(table.end - table.at))
		table.end = table.at + size;
	while (table.at < table.end) {
		read_number(&table, encoding); /* the start of the calls, */
		read_number(&table, encoding); /* and their length */
		uint64_t pad = read_number(&table, encoding);

		read_number(&table, DW_EH_PE_uleb128); /* what is done there */
		if (pad)
			APPEND(*pads, function + pad);
	}
	return true;
}

/* The start of an entry of .eh_frame that has such a table. */
struct __attribute__((packed)) frame_entry {
	int32_t start, size;
	uint8_t rest;
	int32_t table; /* from this field, or in a program with a fixed address from 0 */
};

bool landing_pads_read(const struct object *object, landing_pads_t *pads)
{
	GElf_Shdr frames_header, tables_header;
	Elf_Data *frames =
			 elf_getdata(find_section(object->elf, ".eh_frame", &frames_header), NULL),
		 *tables = elf_getdata(
			 find_section(object->elf, ".gcc_except_table", &tables_header), NULL);
	const unsigned char *ident = (unsigned char *)elf_getident(object->elf, NULL);
	bool all = true;
	Dwarf_CFI_Entry entry;

	if (!frames || !tables || !tables->d_buf)
		return frames && !tables;
	for (Dwarf_Off at = 0; !dwarf_next_cfi(ident, frames, true, at, &at, &entry);) {
		struct frame_entry fields;

		if (dwarf_cfi_cie_p(&entry) ||
		    entry.fde.end - entry.fde.start < (int)sizeof(fields))
			continue;
		memcpy(&fields, entry.fde.start, sizeof(fields));
		uint64_t address = frames_header.sh_addr +
				   (entry.fde.start - (uint8_t *)frames->d_buf),
			 offset = (uint64_t)fields.table - tables_header.sh_addr;
		const uint8_t *bytes = tables->d_buf;

		if (offset >= tables->d_size)
			offset += address + offsetof(struct frame_entry, table);
		if (fields.rest >= sizeof(fields.table) && fields.table && offset < tables->d_size)
			all &= add_call_sites(
				(struct cursor){ bytes + offset, bytes + tables->d_size },
				address + fields.start, pads);
	}
	return all;
}
