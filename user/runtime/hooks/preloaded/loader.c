/* Follows the dynamic loader's list of objects, and tells unwinders of the trampolines. */
#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/hooks/preloaded/install.h"

/* The first is glibc's, and the second musl's. */
extern struct r_debug _r_debug __attribute__((weak));		   // NOLINT
extern struct r_debug *const _dl_debug_addr __attribute__((weak)); // NOLINT

static const struct link_map *tried[HOOK_OBJECTS];
/* For naming callers, as the loader's own list is safe to read only while it calls. */
static struct hook_loaded files[HOOK_FILES];
static struct path {
	char *text;
	hook_ref copy;	  /* in the results */
	uint32_t process; /* the number of the one that has those */
} paths[HOOK_FILES];

static const struct link_map *first_map(void)
{
	return &_r_debug ? _r_debug.r_map : &_dl_debug_addr ? _dl_debug_addr->r_map : NULL;
}

static const char *path_of(const struct link_map *map)
{
	return map->l_prev ? map->l_name : "/proc/self/exe";
}

static bool is_file_of(const struct link_map *map, const struct hook_object *object)
{
	struct stat status = {};

	/* The name only decides which failure to record. */
	if (process.sealed)
		return true;
	SYS(newfstatat, AT_FDCWD, (long)path_of(map), (long)&status);
	return status.st_ino == object->inode && status.st_dev == object->device;
}

static void update_object(uint32_t index)
{
	const struct hook_object *object = &process.hooks->objects[index];

	for (const struct link_map *map = first_map(); map; map = map->l_next)
		if (map == tried[index])
			return;
	debugger_remove(index);
	if (process.trampolines[index] && !process.sealed)
		SYS(munmap, (long)process.trampolines[index], object->code_size);
	process.trampolines[index] = NULL;
	tried[index] = NULL;
	process.bases[index] = 0;
	for (const struct link_map *map = first_map(); map && !tried[index]; map = map->l_next) {
		if ((uintptr_t)map->l_ld - map->l_addr != object->dynamic ||
		    !is_file_of(map, object))
			continue;
		tried[index] = map;
		process.trampolines[index] =
			install(index, map->l_addr + object->low, path_of(map));
		process.bases[index] = process.trampolines[index] ? map->l_addr + object->low : 0;
	}
}

static uint32_t number_path(const char *text)
{
	struct path *path = paths + 1;

	while (path < paths + HOOK_FILES - 1 && path->text && !is_copy(path->text, text, HOOK_PATH))
		path++;
	if (!path->text && (path->text = take_own(HOOK_PATH)))
		copy_text(path->text, text, HOOK_PATH);
	return path->text && is_copy(path->text, text, HOOK_PATH) ? path - paths : 0;
}

uint32_t name_of_file(uint32_t file)
{
	struct path *path = &paths[file];
	hook_ref copy = LOAD(path->process) == local.process ? path->copy : 0;

	if (!copy && (copy = take_shared(HOOK_PATH))) {
		copy_text(shared(copy), path->text, HOOK_PATH);
		path->copy = copy;
		STORE(path->process, local.process);
	}
	return copy;
}

static void list_files(void)
{
	static char program[HOOK_PATH];
	int count = 0;

	if (!*program)
		SYS(readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)program,
		    sizeof(program) - 1);
	for (const struct link_map *map = first_map(); map && count < HOOK_FILES - 1;
	     map = map->l_next, count++) {
		files[count].bias = map->l_addr;
		files[count].file = number_path(map->l_prev ? map->l_name : program);
	}
	files[count].file = 0;
	process.files = files;
}

void objects_update(void)
{
	for (uint32_t i = 0; i < process.plan.objects; i++)
		update_object(i);
	if (process.plan.by_caller)
		list_files();
}

void serve_own(__attribute__((unused)) enum hook_service service,
	       __attribute__((unused)) const struct hit *hit)
{
	objects_update();
}

typedef int finder(void *address, struct found_object *found);

static const void *dynamic_entry(const struct link_map *map, int64_t tag)
{
	for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag; entry++)
		if (entry->d_tag == tag)
			return (const void *)(entry->d_un.d_ptr +
					      (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0));
	return NULL;
}

static uint64_t find_export(const struct link_map *map, const char *name)
{
	const uint32_t *table = dynamic_entry(map, DT_GNU_HASH);
	const Elf64_Sym *symbols = dynamic_entry(map, DT_SYMTAB);
	const char *names = dynamic_entry(map, DT_STRTAB);
	uint32_t hash = 5381;

	if (!table || !table[0] || !symbols || !names)
		return 0;
	for (const char *c = name; *c; c++)
		hash = hash * 33 + *c;
	const uint32_t *buckets = table + 4 + 2L * table[2], *chain = buckets + table[0];

	for (uint32_t i = buckets[hash % table[0]]; i; i = chain[i - table[1]] & 1 ? 0 : i + 1)
		if (symbols[i].st_shndx && is_copy(names + symbols[i].st_name, name, SIZE_MAX))
			return map->l_addr + symbols[i].st_value;
	return 0;
}

/* It is among the objects that are loaded at the start, which never leave the list. */
static finder *next_finder(void)
{
	static finder *next;
	bool passed = false;

	for (const struct link_map *map = first_map(); map && !next; map = map->l_next) {
		if (passed)
			next = (finder *)find_export(map, "_dl_find_object");
		passed |= map->l_ld == _DYNAMIC;
	}
	return next;
}

/* libgcc asks this for the unwind table of an address. */
__attribute__((visibility("default"))) int
find_object(void *address, struct found_object *found) __asm__("_dl_find_object");

int find_object(void *address, struct found_object *found)
{
	if (trampolines_find((uintptr_t)address, found))
		return 0;
	finder *next = next_finder();

	return next ? next(address, found) : -1;
}
