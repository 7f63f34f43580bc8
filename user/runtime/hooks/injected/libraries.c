/*
 * Hooks the libraries that a running process loads, before any of their code runs. It records that
 * as funcstat does, which so takes these hooks out with the others.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "hook_fix.h"
#include "runtime/hooks/injected/injected.h"

/* One in another namespace is in no list that is seen here, so only these are known to be gone. */
static bool listed[HOOK_OBJECTS];

/* It makes only the system calls that the loader has just made. */
static bool is_file_of(const struct link_map *map, const struct hook_object *object)
{
	struct stat status = {};

	if (process.sealed)
		return true;
	long file = SYS(openat, AT_FDCWD, (long)map->l_name, O_RDONLY | O_CLOEXEC);

	SYS(fstat, file, (long)&status);
	SYS(close, file);
	return status.st_ino == object->inode && status.st_dev == object->device;
}

static const struct link_map *find_map(const struct hook_object *object, uint64_t base, bool tried)
{
	const struct r_debug *list = (const struct r_debug *)process.injection->loader_list;

	for (const struct link_map *map = list->r_map; map; map = map->l_next)
		if ((uintptr_t)map->l_ld - map->l_addr == object->dynamic &&
		    (base ? map->l_addr + object->low == base : tried || is_file_of(map, object)))
			return map;
	return NULL;
}

static bool protect(uint64_t start, uint64_t size, int protection)
{
	if (protection & PROT_EXEC)
		__builtin___clear_cache((char *)start, (char *)start + size);
	return !SYS(mprotect, (long)start, (long)size, PROT_READ | protection);
}

static bool write_trampolines(const struct hook_object *object, const struct injected_object *own)
{
	uint64_t page = process.plan.page;

	if (!protect(own->code + page, own->code_size - page, PROT_WRITE))
		return false;
	hook_copy_code((char *)own->code, process.hooks, object, own->base, own->code, 0);
	trampolines_open((char *)own->code);
	return protect(own->code + page, own->code_size - page, PROT_EXEC);
}

static bool write_copies(const struct hook_object *object, const struct injected_object *own)
{
	const struct hook_patch *patches = planned(object->patches);
	const uint32_t *pages = planned(object->pages);
	uint64_t page = process.plan.page, size = object->page_count * page, index = 0;
	char *copies = (char *)own->parked + size;

	if (!protect((uintptr_t)copies, size, PROT_WRITE))
		return false;
	__builtin_memcpy(copies, planned(object->page_bytes), size);
	for (const struct hook_patch *patch = patches; patch < patches + object->patch_count;
	     patch++) {
		while ((uint32_t)(patch->at - pages[index]) >= page)
			index++;
		hook_apply(copies + index * page + (uint32_t)(patch->at - pages[index]), patch,
			   own->base, own->code);
	}
	return protect((uintptr_t)copies, size, PROT_EXEC);
}

/* The record goes first, as a child that is forked in between must not unmap anything twice. */
static void forget(uint32_t index)
{
	struct injected_object *own = &process.injection->objects[index];
	uint64_t code = own->code;

	process.bases[index] = own->base = 0;
	process.trampolines[index] = NULL;
	STORE(own->code, 0);
	if (process.sealed)
		own->parked = 0;
	pages_restore(&process.hooks->objects[index], own);
	own->parked_count = 0;
	if (code && !process.sealed)
		SYS(munmap, (long)code, (long)own->code_size);
}

static enum hook_failure install(uint32_t index, uint64_t base)
{
	const struct hook_object *object = &process.hooks->objects[index];
	struct injected_object *own = &process.injection->objects[index];

	if (process.sealed)
		return FAILED_FILTERED;
	own->base = base;
	enum hook_failure failure = pages_make_places(object, own);

	if (!failure && !(write_trampolines(object, own) && write_copies(object, own)))
		failure = FAILED_FORBIDDEN;
	if (failure) {
		forget(index);
		return failure;
	}
	process.bases[index] = base;
	process.trampolines[index] = (char *)own->code;
	return pages_replace(object, own);
}

static void update(uint32_t index)
{
	struct injection *injection = process.injection;
	const struct hook_object *object = &process.hooks->objects[index];
	uint64_t base = injection->objects[index].base;
	const struct link_map *map = find_map(object, base, injection->tried[index]);

	if (base && !map && listed[index])
		forget(index);
	listed[index] = map;
	if (map && !base && !injection->tried[index]) {
		enum hook_failure failure = install(index, map->l_addr + object->low);

		if (failure)
			process.run_counters->objects[index].failure = failure;
		else
			FETCH_ADD(process.run_counters->objects[index].installs, 1);
	}
	injection->tried[index] = map;
}

/* Once funcstat has begun to take the hooks out, it waits only for an update that is under way. */
void libraries_update(void)
{
	const struct hooks_head *head = &process.hooks->head;

	STORE(process.unforked->loading, true);
	if (process.injection->loader_list &&
	    !((__atomic_load_n(&head->owner, __ATOMIC_SEQ_CST) | LOAD(head->holder)) &
	      FUTEX_OWNER_DIED))
		for (uint32_t i = 0; i < process.plan.objects; i++)
			update(i);
	STORE(process.unforked->loading, false);
}
