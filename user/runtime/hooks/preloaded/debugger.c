/*
 * Describes the trampolines by GDB's interface for JIT compilers, so that a backtrace gets through
 * them, in a core dump too. Each gets the headers of an ELF file, in front of its unwind table.
 */
#include "runtime/hooks/preloaded/install.h"

#ifdef __x86_64__
#define THIS_MACHINE EM_X86_64
#else
#define THIS_MACHINE EM_AARCH64
#endif

enum {
	TEXT = 1,
	FRAMES,
	SYMBOLS,
	NAMES,
	SECTIONS,
	FRAMES_AFTER = 8 /* the header of the unwind table */
};

static const struct names {
	char none, text[6], frames[10], symbols[8], names[8], function[20];
} names = { 0, ".text", ".eh_frame", ".symtab", ".strtab", "funcstat_trampoline" };

struct symbol_file {
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTIONS];
	Elf64_Sym symbols[2];
	struct names names;
};

_Static_assert(sizeof(struct symbol_file) <= HOOK_SYMBOL_FILE, "there is no room for it");

static struct jit_entry {
	struct jit_entry *next, *previous;
	const void *file;
	uint64_t size;
} entries[HOOK_OBJECTS];

/* Hidden from the loader, as the program may have its own. runtime.mk shows them to debuggers. */
struct {
	uint32_t version;
	enum {
		JIT_REGISTER = 1,
		JIT_UNREGISTER
	} action;
	struct jit_entry *relevant, *first;
} jit_descriptor __asm__("__jit_debug_descriptor") = { 1 };

__attribute__((noinline)) void jit_changed(void) __asm__("__jit_debug_register_code");

void jit_changed(void)
{
	__asm__ volatile("" : : : "memory");
}

#define NAME(field) offsetof(struct names, field)
#define PART(field) .sh_offset = offsetof(struct symbol_file, field), .sh_size = sizeof(file->field)

void debugger_describe(const struct hook_object *object, char *code)
{
	struct symbol_file *file =
		(struct symbol_file *)(code + object->unwind_at - HOOK_SYMBOL_FILE);
	uint64_t text = (uintptr_t)code + process.plan.page, size = (uintptr_t)file - text,
		 frames = object->unwind_at + FRAMES_AFTER;

	file->header = (Elf64_Ehdr){ { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
				     ET_REL,
				     THIS_MACHINE,
				     EV_CURRENT,
				     .e_shoff = offsetof(struct symbol_file, sections),
				     .e_ehsize = sizeof(file->header),
				     .e_shentsize = sizeof(*file->sections),
				     .e_shnum = SECTIONS,
				     .e_shstrndx = NAMES };
	file->sections[TEXT] = (Elf64_Shdr){ NAME(text), SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR,
					     text, .sh_size = size };
	file->sections[FRAMES] = (Elf64_Shdr){ NAME(frames),
					       SHT_PROGBITS,
					       SHF_ALLOC,
					       (uintptr_t)code + frames,
					       HOOK_SYMBOL_FILE + FRAMES_AFTER,
					       object->code_size - frames };
	file->sections[SYMBOLS] =
		(Elf64_Shdr){ NAME(symbols), SHT_SYMTAB, PART(symbols),
			      NAMES,	     1,		 .sh_entsize = sizeof(*file->symbols) };
	file->sections[NAMES] = (Elf64_Shdr){ NAME(names), SHT_STRTAB, PART(names) };
	file->symbols[1] = (Elf64_Sym){ NAME(function), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
					.st_shndx = TEXT, .st_size = size };
	file->names = names;
}

static void announce(struct jit_entry *entry, int action)
{
	jit_descriptor.action = action;
	jit_descriptor.relevant = entry;
	jit_changed();
}

void debugger_add(uint32_t index, const char *code)
{
	const struct hook_object *object = &process.hooks->objects[index];
	struct jit_entry *entry = &entries[index];
	uint64_t start = object->unwind_at - HOOK_SYMBOL_FILE;

	*entry = (struct jit_entry){ jit_descriptor.first, NULL, code + start,
				     object->code_size - start };
	if (entry->next)
		entry->next->previous = entry;
	jit_descriptor.first = entry;
	announce(entry, JIT_REGISTER);
}

void debugger_remove(uint32_t index)
{
	struct jit_entry *entry = &entries[index];

	if (!entry->file)
		return;
	*(entry->previous ? &entry->previous->next : &jit_descriptor.first) = entry->next;
	if (entry->next)
		entry->next->previous = entry->previous;
	announce(entry, JIT_UNREGISTER);
	entry->file = NULL;
}
