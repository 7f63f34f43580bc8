/* Parses the notes that describe USDT markers. */
#include "binary/usdt.h"

#include <string.h>

enum {
	NOTE_STAPSDT = 3
};

struct addresses {
	uint64_t marker, base, semaphore;
};

/* The kernel will add to these two bytes, so they must be the program's own data. */
static uint64_t semaphore_offset(Elf *elf, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; address && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

markers_t usdt_read(const struct object *object)
{
	GElf_Shdr header, base;
	Elf_Data *data = elf_getdata(find_section(object->elf, ".note.stapsdt", &header), NULL);
	bool has_base = find_section(object->elf, ".stapsdt.base", &base);
	markers_t markers = {};
	size_t name, at;
	GElf_Nhdr note;

	for (size_t next = 0; data && (next = gelf_getnote(data, next, &note, &name, &at));) {
		const char *text = (const char *)data->d_buf + at, *end = text + note.n_descsz;
		struct addresses addresses;

		if (note.n_type != NOTE_STAPSDT || note.n_descsz <= sizeof(addresses) || end[-1])
			continue;
		memcpy(&addresses, text, sizeof(addresses));
		const char *provider = text + sizeof(addresses),
			   *own = provider + strlen(provider) + 1;
		/* Prelinking moves the code and not the notes. */
		uint64_t shift = has_base && addresses.base ? base.sh_addr - addresses.base : 0;

		if (own < end)
			APPEND(markers,
			       { provider, own, addresses.marker + shift,
				 semaphore_offset(object->elf, addresses.semaphore
								       ? addresses.semaphore + shift
								       : 0),
				 own + strlen(own) + 1 < end ? own + strlen(own) + 1 : "" });
	}
	return markers;
}
