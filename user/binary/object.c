/* Opens an ELF file, and reads its headers. */
#include "binary/object.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "binary/kernel_code.h"
#include "support/text.h"

#ifdef __x86_64__
enum {
	NATIVE_MACHINE = EM_X86_64
};
#else
enum {
	NATIVE_MACHINE = EM_AARCH64
};
#endif

static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) || !gelf_getshdr(section, header))
		return "";
	return elf_strptr(elf, names, header->sh_name) ?: "";
}

Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (!strcmp(section_name(elf, section, header), name))
			return header->sh_type == SHT_NOBITS ? NULL : section;
	return NULL;
}

static bool fits(uint64_t offset, uint64_t length, size_t size)
{
	return offset <= size && length <= size - offset;
}

static const char *check_header(Elf *elf)
{
	size_t size = 0;
	const char *bytes = elf ? elf_rawfile(elf, &size) : NULL;
	GElf_Ehdr header;

	if (size >= 2 && !memcmp(bytes, "#!", 2))
		return "is a script. Write PROGRAM:FUNCTION, with the program that runs it";
	if (elf && (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0))
		return "is not an ELF program or library";
	if (!elf || !gelf_getehdr(elf, &header))
		return "is truncated or corrupt";
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "is a 32-bit binary, and funcstat measures 64-bit ones";
	if (header.e_machine != NATIVE_MACHINE || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return "is built for another architecture";
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return "is not linked. Name the program or shared library that it is part of";
	if (!fits(header.e_shoff, header.e_shnum * sizeof(GElf_Shdr), size) ||
	    !fits(header.e_phoff, header.e_phnum * sizeof(GElf_Phdr), size))
		return "is truncated or corrupt";
	return NULL;
}

static const char *read_segments(struct object *object)
{
	GElf_Phdr segment;
	GElf_Shdr text;

	for (int i = 0; gelf_getphdr(object->elf, i, &segment); i++) {
		if (segment.p_type == PT_INTERP && !object->interpreter &&
		    fits(segment.p_offset, segment.p_filesz, object->size))
			object->interpreter = strndup(
				(const char *)object->bytes + segment.p_offset, segment.p_filesz);
		if (segment.p_type != PT_LOAD || !segment.p_filesz)
			continue;
		if (!fits(segment.p_offset, segment.p_filesz, object->size))
			return "is truncated or corrupt";
		if (segment.p_flags & PF_X)
			APPEND(object->code, segment);
	}
	if (object->code.count && (find_section(object->elf, ".text", &text) ||
				   !find_section(object->elf, ".debug_info", &text)))
		return NULL;
	return "holds no code. If it is a debug file, name its program";
}

static void read_dynamic(struct object *object, Elf_Data *data, size_t strings)
{
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		const char *text = elf_strptr(object->elf, strings, entry.d_un.d_val);

		object->pie |= entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE;
		if (entry.d_tag == DT_NEEDED && text)
			APPEND(object->needed, xstrdup(text));
		if (entry.d_tag == DT_SONAME && text)
			object->soname = reconcat(object->soname, text, NULL);
		if (text && (entry.d_tag == DT_RUNPATH ||
			     (entry.d_tag == DT_RPATH && !object->search_path))) {
			object->search_path = reconcat(object->search_path, text, NULL);
			object->search_path_leads = entry.d_tag == DT_RPATH;
		}
	}
}

static void read_imports(struct object *object, Elf_Data *data, size_t strings)
{
	GElf_Sym symbol;

	for (int i = 1; gelf_getsym(data, i, &symbol); i++)
		if (symbol.st_shndx == SHN_UNDEF)
			APPEND(object->imports,
			       xstrdup(elf_strptr(object->elf, strings, symbol.st_name) ?: ""));
}

static void read_sections(struct object *object)
{
	static const char *const go[] = { "*.gopclntab", ".go.buildinfo", ".note.go.*", NULL };
	static const char *const stubs[] = { ".plt*", ".iplt", NULL };

	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
		GElf_Shdr header = {};
		const char *name = section_name(object->elf, section, &header);

		object->go |= is_listed(name, go);
		if (is_listed(name, stubs))
			APPEND(object->stubs, { header.sh_addr, header.sh_addr + header.sh_size });
		if (header.sh_type == SHT_DYNAMIC)
			read_dynamic(object, elf_getdata(section, NULL), header.sh_link);
		if (header.sh_type == SHT_DYNSYM)
			read_imports(object, elf_getdata(section, NULL), header.sh_link);
	}
}

static void read_build_id(struct object *object)
{
	const void *bytes;
	ssize_t length = dwelf_elf_gnu_build_id(object->elf, &bytes);

	if (length <= 0)
		return;
	object->build_id = xmalloc(length * 2 + 1);
	for (ssize_t i = 0; i < length; i++)
		sprintf(object->build_id + i * 2, "%02x", ((const uint8_t *)bytes)[i]);
}

static const char *load(struct object *object, int path_fd)
{
	SCOPED char *link = formatted("/proc/self/fd/%d", path_fd);
	const char *problem;
	struct stat status;

	/* Opening a device or a pipe could block, or do something. */
	if (fstat(path_fd, &status) || !S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? "is a directory" : "is not a regular file";
	object->device = status.st_dev;
	object->inode = status.st_ino;
	object->fd = open(link, O_RDONLY | O_CLOEXEC);
	if (object->fd < 0)
		return errno == EACCES ? "is not readable. Try sudo" : "cannot be opened";
	if (!status.st_size)
		return "is empty";
	/* Shared, as the kernel writes anyone's breakpoints into a private, read-only mapping. */
	object->bytes = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, object->fd, 0);
	if (object->bytes == MAP_FAILED)
		return "cannot be mapped";
	object->size = status.st_size;
	elf_version(EV_CURRENT);
	/*
	 * Writable, which keeps breakpoints out. With one in it, the kernel would lower a USDT
	 * semaphore in libdwfl's mapping that it never raised, fail, and leak the uprobe.
	 */
	object->elf = elf_begin(object->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	problem = check_header(object->elf) ?: read_segments(object);
	if (problem)
		return problem;
	read_sections(object);
	read_build_id(object);
	return NULL;
}

struct object *object_open(int path_fd, const char *root, const char *path, char **problem)
{
	struct object *object = xmalloc(sizeof(*object));

	*object = (struct object){ .path = xstrdup(path), .root = xstrdup(root), .fd = -1 };
	const char *reason = load(object, path_fd);

	close(path_fd);
	if (!reason)
		return object;
	*problem = formatted("%s %s", path, reason);
	object_close(object);
	return NULL;
}

void object_close(struct object *object)
{
	dwarf_cfi_end(object->cfi);
	dwfl_end(object->dwfl);
	elf_end(object->elf);
	if (object->size)
		munmap((void *)object->bytes, object->size);

	if (object->fd >= 0)
		close(object->fd);
	strings_free(&object->needed);
	strings_free(&object->imports);
	free(object->code.at);
	free(object->stubs.at);
	free(object->frames.at);
	EACH (symbol, object->unnamed) {
		free((char *)(*symbol)->name);
		free(*symbol);
	}
	free(object->unnamed.at);
	free(object->soname);
	free(object->interpreter);
	free(object->symbols.all.at);
	free(object->jump_targets);
	free(object->search_path);
	free(object->debug_folders);
	free(object->build_id);
	free(object->root);
	free(object->path);
	free(object);
}

bool object_is_static(const struct object *object)
{
	GElf_Ehdr header;

	return !object->interpreter &&
	       (object->pie || (gelf_getehdr(object->elf, &header) && header.e_type == ET_EXEC));
}

bool object_imports(const struct object *object, const char *const globs[])
{
	EACH (import, object->imports)
		if (is_listed(*import, globs))
			return true;
	return false;
}

uint64_t object_offset(const struct object *object, uint64_t address)
{
	EACH (segment, object->code)
		if (address - segment->p_vaddr < segment->p_filesz)
			return address - segment->p_vaddr + segment->p_offset;
	return 0;
}

uint64_t object_address(const struct object *object, uint64_t offset)
{
	EACH (segment, object->code)
		if (offset - segment->p_offset < segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	return 0;
}

const uint8_t *object_code(const struct object *object, struct range range)
{
	if (object->kernel)
		return kernel_code(
			(struct range){ range.start + object->shift, range.end + object->shift });

	EACH (segment, object->code)
		if (range.start < range.end && fits(range.start - segment->p_vaddr,
						    range.end - range.start, segment->p_filesz))
			return object->bytes + segment->p_offset + (range.start - segment->p_vaddr);
	return NULL;
}
