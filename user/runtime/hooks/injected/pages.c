/* Puts copies in the place of a running process's pages of code, and the file's own back. */
#include "runtime/hooks/injected/injected.h"

static bool raised[HOOK_OBJECTS]; /* the semaphores of each */

static bool move_page(uint64_t from, uint64_t to, int flags)
{
	return SYS(mremap, (long)from, process.plan.page, process.plan.page,
		   MREMAP_MAYMOVE | MREMAP_FIXED | flags, (long)to) > 0;
}

static uint64_t place_of_page(const struct hook_object *object, const struct injected_object *own,
			      uint64_t index)
{
	return own->base + ((const uint32_t *)planned(object->pages))[index];
}

static bool is_as_in_file(const struct hook_object *object, const struct injected_object *own,
			  uint64_t index)
{
	const uint64_t *page = (const uint64_t *)place_of_page(object, own, index),
		       *file = (const uint64_t *)((const char *)planned(object->page_bytes) +
						  index * process.plan.page);

	for (size_t i = 0; i < process.plan.page / sizeof(*page); i++)
		if (page[i] != file[i])
			return false;
	return true;
}

static bool map_fixed(uint64_t at, size_t size, int protection)
{
	return map_memory(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
}

enum hook_failure pages_make_places(const struct hook_object *object, struct injected_object *own)
{
	size_t page = process.plan.page;

	own->code_size = object->code_size;
	own->code = (uintptr_t)trampolines_map(object, own->base);
	if (!own->code || !map_fixed(own->code, page, PROT_READ | PROT_WRITE))
		return FAILED_NO_PLACE;
	__builtin_memcpy((char *)own->code, planned(object->code), page);
	trampolines_open((char *)own->code);
	own->parked_size = 2 * page * object->page_count;
	own->parked = (uintptr_t)map_memory(0, own->parked_size, PROT_READ | PROT_EXEC,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1);
	return own->parked ? FAILED_NOT : FAILED_NO_PLACE;
}

/* Copies take the place of the pages that will be patched, so that no uprobe can land in a hook. */
enum hook_failure pages_replace(const struct hook_object *object, struct injected_object *own)
{
	size_t page = process.plan.page, size = object->page_count * page;

	/* No move leaves a hole, which the program could have filled by the time of munmap(). */
	for (uint64_t i = 0; i < object->page_count; i++) {
		uint64_t place = place_of_page(object, own, i);

		if (!is_as_in_file(object, own, i))
			return FAILED_CHANGED;
		if (!move_page(place, own->parked + i * page, MREMAP_DONTUNMAP))
			return FAILED_FORBIDDEN;
		own->parked_count++;
		if (!move_page(own->parked + size + i * page, place, MREMAP_DONTUNMAP))
			return FAILED_FORBIDDEN;
	}
	own->parked_size = size;
	SYS(munmap, (long)(own->parked + size), (long)size);
	semaphores_change(object, own->base, 1);
	raised[object - process.hooks->objects] = true;
	return FAILED_NOT;
}

/* Another thread can fork after any step, and the child goes on from what the record says. */
void pages_restore(const struct hook_object *object, struct injected_object *own)
{
	uint64_t parked = own->parked;

	if (__atomic_exchange_n(&raised[object - process.hooks->objects], false,
				__ATOMIC_SEQ_CST) &&
	    own->base)
		semaphores_change(object, own->base, -1);
	for (; own->base && own->parked_count; own->parked_count--) {
		uint64_t last = own->parked_count - 1;

		if (is_as_in_file(object, own, last))
			move_page(parked + last * process.plan.page,
				  place_of_page(object, own, last), MREMAP_DONTUNMAP);
	}
	if (!parked)
		return;
	/* What a child is left with must not look like a second copy of the file. */
	map_fixed(parked, own->parked_size, PROT_NONE);
	own->parked = own->parked_count = 0;
	SYS(munmap, (long)parked, (long)own->parked_size);
}
