/* Reads the kernel's code from /proc/kcore, and finds its vmlinux. */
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
