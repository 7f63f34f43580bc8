/* Follows PLT stubs and GOT slots to their relocations. */
#include "decode/plt.h"

#include "decode/body.h"

enum {
	STUB_INSTRUCTIONS = 6
};

/* The word of the GOT that a stub jumps through. */
static uint64_t slot_of_stub(const struct object *object, uint64_t address)
{
	uint64_t slot = 0;
	struct insn insn;

	for (int i = 0; i < STUB_INSTRUCTIONS; i++, address = insn_end(&insn)) {
		if (!body_peek(object, address, &insn))
			return 0;
		slot = (insn.refers ?: slot) + (insn.sum.adds ? insn.sum.addend : 0);
		if (insn.flow == FLOW_INDIRECT_JUMP)
			return slot;
	}
	return 0;
}

static struct plt_target read_relocation(Elf *elf, const GElf_Shdr *table,
					 const GElf_Rela *relocation)
{
	Elf_Scn *symbols = elf_getscn(elf, table->sh_link);
	uint64_t type = GELF_R_TYPE(relocation->r_info);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
		return (struct plt_target){ .resolver = relocation->r_addend };
	/* Any other kind is a variable, which the program may change. */
	if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
	     type != R_AARCH64_JUMP_SLOT && type != R_AARCH64_GLOB_DAT) ||
	    !gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
		return (struct plt_target){};
	return (struct plt_target){ elf_strptr(elf, header.sh_link, symbol.st_name) };
}

static bool is_relative(const GElf_Rela *relocation)
{
	return GELF_R_TYPE(relocation->r_info) == R_X86_64_RELATIVE ||
	       GELF_R_TYPE(relocation->r_info) == R_AARCH64_RELATIVE;
}

struct plt_target plt_target_of(const struct object *object, uint64_t to, uint64_t slot)
{
	GElf_Rela relocation;
	GElf_Shdr header;

	EACH (stubs, object->stubs)
		if (range_holds(*stubs, to))
			slot = slot_of_stub(object, to);
	for (Elf_Scn *section = NULL; slot && (section = elf_nextscn(object->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		Elf_Data *data = elf_getdata(section, NULL);

		/* Linkers put the relative ones first, and those are by far the most. */
		for (int i = (int)(header.sh_size / sizeof(relocation));
		     i-- && gelf_getrela(data, i, &relocation) && !is_relative(&relocation);)
			if (relocation.r_offset == slot)
				return read_relocation(object->elf, &header, &relocation);
	}
	return (struct plt_target){};
}
