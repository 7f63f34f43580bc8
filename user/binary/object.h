/* An executable or shared library. It is held open, so it may be deleted or replaced. */
#pragma once

#include <elfutils/libdwfl.h>
#include <gelf.h>
#include <sys/types.h>

#include "binary/symbols.h"
#include "support/system.h"

struct range {
	uint64_t start, end;
};

static inline bool range_holds(struct range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

struct object {
	char *path;	      /* as its process sees it */
	const char *known_as; /* the path of the file that it has replaced, or NULL */
	char *root;	      /* of that process, or "" */
	char *build_id;
	int fd;
	dev_t device;
	ino_t inode;
	Elf *elf;
	const uint8_t *bytes; /* of the file, as it is on disk */
	size_t size;
	ARRAY(GElf_Phdr) code; /* segments */
	ARRAY(struct range) stubs;
	struct strings needed, imports;
	char *search_path;	/* DT_RUNPATH or DT_RPATH */
	bool search_path_leads; /* LD_LIBRARY_PATH, as the second of those does */
	char *soname, *interpreter;
	bool go, pie;
	bool ocaml;	   /* native, as its symbols show once they are read */
	bool shadow_stack; /* a process that runs it may have one */
	bool kernel;	   /* its code is read from memory, */
	uint64_t shift;	   /* this far from where it was linked */

	/* Read at first use. */
	struct symbols symbols;
	Dwfl *dwfl;
	Dwfl_Module *module;
	Dwfl_Callbacks callbacks;
	char *debug_folders;
	Dwarf_CFI *cfi;
	ARRAY(struct range) frames;
	ARRAY(struct symbol *) unnamed; /* made by function_at() */
	uint8_t *jump_targets;
	bool has_symbols, has_extents, has_frames, stripped;
};

/* Takes the descriptor. Returns NULL, and a reason to free, unless the object can be probed. */
struct object *object_open(int path_fd, const char *root, const char *path, char **problem);
void object_close(struct object *object);

const struct symbols *object_symbols(struct object *object);
bool object_read_go_symbols(struct object *object);
/* Whether it is a program that runs with no dynamic loader. */
bool object_is_static(const struct object *object);
bool object_imports(const struct object *object, const char *const globs[]);

/* These may come from a separate debug file, and may be NULL. */
Elf *object_symbol_file(struct object *object);
Dwarf *object_dwarf(struct object *object);

/* These return NULL or 0 outside the executable segments. */
const uint8_t *object_code(const struct object *object, struct range range);
uint64_t object_offset(const struct object *object, uint64_t address);
uint64_t object_address(const struct object *object, uint64_t offset);

Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header);
