#include "binary/kernel_code.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "binary/kallsyms.h"
#include "support/text.h"

enum {
	LONGEST_FUNCTION = 1 << 20
};

struct object *kernel_object(void)
{
	static struct object object = { .path = "the kernel", .root = "", .kernel = true };

	object.symbols = *kernel_symbols();
	object.has_symbols = true;
	return &object;
}

static bool is_running(const struct object *object)
{
	static char notes[1 << 12];
	int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	ssize_t size = read(fd, notes, sizeof(notes));
	const void *id;
	ssize_t length = dwelf_elf_gnu_build_id(object->elf, &id);

	close(fd);
	return size > 0 && length > 0 && memmem(notes, size, id, length);
}

static struct object *open_vmlinux(const char *path)
{
	SCOPED char *problem = NULL;
	int fd = open_in_root("", path);
	struct object *object = fd < 0 ? NULL : object_open(fd, "", path, &problem);

	if (!object)
		return NULL;
	const struct symbol *linked = symbols_named(object_symbols(object), "_stext");
	const struct symbol *running = symbols_named(kernel_symbols(), "_stext");

	if (!linked || !running || !is_running(object)) {
		object_close(object);
		return NULL;
	}
	object->kernel = true;
	object->shift = running->address - linked->address;
	return object;
}

struct object *kernel_debug_object(void)
{
	static const char *const places[][2] = { { "/usr/lib/debug/boot/vmlinux-", "" },
						 { "/usr/lib/debug/lib/modules/", "/vmlinux" },
						 { "/lib/modules/", "/build/vmlinux" } };
	static struct object *object;
	struct utsname machine;

	uname(&machine);
	for (size_t i = 0; !object && i < ARRAY_SIZE(places); i++) {
		SCOPED char *path = concat(places[i][0], machine.release, places[i][1], NULL);

		object = open_vmlinux(path);
	}
	return object;
}

/* The kernel patches itself as it boots, so its file would not do. */
const uint8_t *kernel_code(struct range range)
{
	static uint8_t code[LONGEST_FUNCTION];
	ssize_t size = (ssize_t)(range.end - range.start);
	int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	bool found = false;
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (size <= 0 || size > LONGEST_FUNCTION ||
	    read(fd, &header, sizeof(header)) != sizeof(header))
		header.e_phnum = 0;
	for (size_t i = 0; !found && i < header.e_phnum; i++) {
		uint64_t at = header.e_phoff + i * sizeof(segment);

		if (pread(fd, &segment, sizeof(segment), (off_t)at) == sizeof(segment) &&
		    range.start - segment.p_vaddr < segment.p_filesz)
			found = pread(fd, code, size,
				      (off_t)(segment.p_offset + range.start - segment.p_vaddr)) ==
				size;
	}
	close(fd);
	return found ? code : NULL;
}

/* x86 kernels return, and jump through registers, by way of thunks. */
static void see_through_thunk(const char *name, struct insn *insn)
{
	/* In the order of pt_regs. */
	static const char *const registers[] = { "r15", "r14", "r13", "r12", "rbp",
						 "rbx", "r11", "r10", "r9",  "r8",
						 "rax", "rcx", "rdx", "rsi", "rdi" };

	if (insn->flow == FLOW_JUMP && strstr(name, "return_thunk")) {
		insn->flow = FLOW_RETURN;
		insn->to = 0;
	}
	if (insn->flow == FLOW_BRANCH || !starts_with(name, "__x86_indirect_"))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		if (strcmp(strrchr(name, '_') + 1, registers[i]) != 0)
			continue;
		insn->flow = insn->flow == FLOW_CALL ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
		insn->guard = (struct guard){ .kind = GUARD_REGISTER, .base = i };
		insn->to = 0;
	}
}

void kernel_reread(struct object *kernel, struct insn *insn)
{
	const struct symbols *symbols = object_symbols(kernel);
	const struct symbol *to = insn->to ? symbols_at(symbols, insn->to) : NULL;

	/* The first thunk shares its address with the ends of sections. */
	for (const struct symbol *alias = to;
	     insn->to && alias && alias < symbols->all.at + symbols->all.count &&
	     alias->address == to->address;
	     alias++)
		see_through_thunk(alias->name, insn);
#ifdef __x86_64__
	/* A nop may be the place of ftrace or of a static key. */
	insn->probeable = insn->flow != FLOW_STOP && !insn->padding &&
			  (insn->flow != FLOW_BRANCH || insn->guard.kind);
#endif
}

const char *kernel_adopt(struct target *target)
{
	uint64_t shift = target->object->shift;

	target->object = NULL;
	EACH (site, target->sites) {
		const struct symbol *symbol = symbols_at(kernel_symbols(), site->address += shift);
		const char *problem =
			symbol ? kernel_refusal(symbol) : "it is not in the running kernel";

		if (problem)
			return problem;
		target->module = symbol->file;
		site->site.flags |= SITE_KERNEL;
		site->site.trap = TRAP_KERNEL_SITE;
	}
	return NULL;
}
