/* Reads .eh_frame and .debug_frame, through libdw. */
#include "binary/cfi.h"

#include <dwarf.h>
#include <inttypes.h>
#include <string.h>

/* The caller frees them. */
static Dwarf_Frame *cfi_rules_at(struct object *object, uint64_t address)
{
	Dwarf_Frame *frame;

	if (!object->cfi)
		object->cfi = dwarf_getcfi_elf(object->elf);
	if (object->cfi && !dwarf_cfi_addrframe(object->cfi, address, &frame))
		return frame;
	/* Go has only .debug_frame. */
	if (object->go && object_dwarf(object) &&
	    !dwarf_cfi_addrframe(dwarf_getcfi(object_dwarf(object)), address, &frame))
		return frame;
	return NULL;
}

bool cfi_base_at(struct object *object, uint64_t address, struct frame_base *base)
{
	SCOPED Dwarf_Frame *frame = cfi_rules_at(object, address);
	Dwarf_Op *rule;
	size_t length;

	if (!frame || dwarf_frame_cfa(frame, &rule, &length) || length != 1 ||
	    rule->atom != DW_OP_bregx)
		return false;
	*base = (struct frame_base){ (int)rule->number, (int64_t)rule->number2 };
	return true;
}

bool cfi_has_frame(struct object *object, uint64_t address)
{
	struct frame_base base;

	return cfi_base_at(object, address, &base) &&
	       (base.reg != DWARF_SP || base.offset > CALL_PUSHES);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

/* libdw does not give an entry's bounds. They are two 4-byte numbers, the first relative. */
static void read_frames(struct object *object)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(find_section(object->elf, ".eh_frame", &header), NULL);
	const unsigned char *ident = (unsigned char *)elf_getident(object->elf, NULL);
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0; data && !dwarf_next_cfi(ident, data, true, at, &at, &entry);) {
		int32_t bounds[2];

		if (dwarf_cfi_cie_p(&entry) ||
		    entry.fde.end - entry.fde.start < (int)sizeof(bounds))
			continue;
		memcpy(bounds, entry.fde.start, sizeof(bounds));
		uint64_t start =
			header.sh_addr + (entry.fde.start - (uint8_t *)data->d_buf) + bounds[0];
		struct range range = { start, start + bounds[1] };

		if (object_code(object, range))
			APPEND(object->frames, range);
	}
	SORT(object->frames, compare_ranges);
	object->has_frames = true;
}

struct range function_range(struct object *object, uint64_t address)
{
	const struct symbol *symbol = symbols_at(object_symbols(object), address);
	struct range key = { address, address + 1 }, *found;

	if (symbol)
		return (struct range){ symbol->address, symbol->address + symbol->size };
	if (!object->has_frames)
		read_frames(object);
	found = SEARCH(object->frames, &key, compare_ranges);
	return found ? *found : (struct range){};
}

const struct symbol *function_at(struct object *object, uint64_t address)
{
	const struct symbol *named = symbols_at(object_symbols(object), address);
	struct range range = function_range(object, address);

	if (named || !range.end)
		return named;
	EACH (stubs, object->stubs)
		if (range_holds(*stubs, address))
			return NULL;
	EACH (known, object->unnamed)
		if ((*known)->address == range.start)
			return *known;
	const char *file = lbasename(object->path), *suffix = strstr(file, ".so");
	struct symbol symbol = { range.start, range.end - range.start,
				 formatted("%.*s+%#" PRIx64,
					   (int)(suffix ? (size_t)(suffix - file) : strlen(file)),
					   file, range.start) };

	return *APPEND(object->unnamed, xmemdup(&symbol, sizeof(symbol), sizeof(symbol)));
}
