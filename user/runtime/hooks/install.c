/* Maps an object's trampolines and patches its code, before any of that runs. */
#include <fcntl.h>

#include "runtime/hooks/internal.h"

enum {
#ifdef __x86_64__
	REACH = INT32_MAX,
#else
	REACH = (1 << 27) - 4,
#endif
	STEP = 1 << 20,
	LARGEST_PAGE = 1 << 16
};

static bool is_within_reach(uint64_t at, uint64_t size, uint64_t low, uint64_t high)
{
	return (at + size > high ? at + size : high) - (at < low ? at : low) <= REACH;
}

static char *map_at(uint64_t at, uint64_t size)
{
	return map_memory(at, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED_NOREPLACE : 0), -1);
}

/* Below the object if it can, or else as far above as it can, where the heap has room to grow. */
static char *map_near(uint64_t low, uint64_t high, uint64_t size)
{
	char *code = map_at(0, size);

	if (!code || is_within_reach((uintptr_t)code, size, low, high))
		return code;
	SYS(munmap, (long)code, (long)size);
	for (uint64_t at = (low - size) & -LARGEST_PAGE;
	     at >= LARGEST_PAGE && at < low && is_within_reach(at, size, low, high); at -= STEP)
		if ((code = map_at(at, size)))
			return code;
	for (uint64_t at = (low + REACH - size) & -LARGEST_PAGE; at > high; at -= STEP)
		if ((code = map_at(at, size)))
			return code;
	return NULL;
}

/* Makes a word that will be `at` lead `to`. An x86 one holds the distance to its instruction's end.
 */
static void fix(char *place, uint64_t at, enum hook_fix kind, uint64_t to)
{
	uint64_t distance = to - at, pages = (to >> 12) - (at >> 12);
	uint32_t word;

	__builtin_memcpy(&word, place, sizeof(word));
	if (kind == FIX_DISTANCE)
		word = distance - word;
	else if (kind == FIX_BRANCH)
		word |= distance >> 2 & 0x3ffffff;
	else if (kind == FIX_PAGE)
		word |= (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
	if (kind == FIX_ADDRESS)
		__builtin_memcpy(place, &to, sizeof(to));
	else
		__builtin_memcpy(place, &word, sizeof(word));
}

static bool is_as_in_file(const struct hook_object *object, const char *base)
{
	const struct hook_patch *patches = shared(object->patches);

	for (const struct hook_patch *patch = patches; patch < patches + object->patch_count;
	     patch++)
		for (int i = 0; i < patch->length; i++)
			if ((uint8_t)base[patch->at + i] != patch->before[i])
				return false;
	return true;
}

/* Their page stays writable, as a program that forbids the clock may forbid mprotect() too. */
void write_gates(char *trampolines)
{
	for (int i = 0; i < HOOK_GATES; i++)
		STORE(((void (**)(void))trampolines)[i], gates[i]);
}

static bool write_trampolines(const struct hook_object *object, char *code, uint64_t base)
{
	const struct hook_fixup *fixups = shared(object->fixups);

	__builtin_memcpy(code, shared(object->code), object->code_size);
	write_gates(code);
	for (uint32_t i = 0; i < object->fixup_count; i++)
		fix(code + fixups[i].at, (uintptr_t)code + fixups[i].at, fixups[i].kind,
		    base + fixups[i].to);
	__builtin___clear_cache(code, code + object->code_size);
	return !SYS(mprotect, (long)code + process.plan.page, object->code_size - process.plan.page,
		    PROT_READ | PROT_EXEC);
}

/* Patches on pages that follow each other, in memory and in the file. */
struct stretch {
	const struct hook_patch *first, *end;
	uint64_t start, size;
};

static struct stretch stretch_from(const struct hook_patch *first, const struct hook_patch *end,
				   uint64_t base)
{
	uint64_t page = process.plan.page;
	struct stretch stretch = { first, first, (base + first->at) & -page };

	for (const struct hook_patch *patch = first;
	     patch < end && base + patch->at < stretch.start + stretch.size + page &&
	     patch->offset - patch->at == first->offset - first->at;
	     stretch.end = ++patch)
		stretch.size =
			((base + patch->at + patch->length + page - 1) & -page) - stretch.start;
	return stretch;
}

/*
 * A patched copy takes the pages' place. It is no file's, so the kernel puts no uprobe into it,
 * which would run the file's instruction and go on in the middle of a jump.
 */
static bool replace(struct stretch stretch, uint64_t base, const char *code, long file)
{
	char *copy = map_at(0, stretch.size);
	uint64_t offset = stretch.first->offset - (base + stretch.first->at - stretch.start);
	const struct hook_patch *last = stretch.end - 1;

	if (!copy)
		return false;
	long size = SYS(pread64, file, (long)copy, (long)stretch.size, (long)offset);

	for (const struct hook_patch *patch = stretch.first; patch <= last; patch++) {
		uint64_t at = base + patch->at - stretch.start, word = at + patch->length - 4;

		__builtin_memcpy(copy + at, patch->after, patch->length);
		if (patch->kind)
			fix(copy + word, stretch.start + word, patch->kind,
			    (uintptr_t)code + patch->to);
	}
	__builtin___clear_cache(copy, copy + stretch.size);
	if (size >= (long)(last->offset + last->length - offset) &&
	    !SYS(mprotect, (long)copy, (long)stretch.size, PROT_READ | PROT_EXEC) &&
	    SYS(mremap, (long)copy, (long)stretch.size, (long)stretch.size,
		MREMAP_MAYMOVE | MREMAP_FIXED, (long)stretch.start) > 0)
		return true;
	SYS(munmap, (long)copy, (long)stretch.size);
	return false;
}

static bool write_patches(const struct hook_object *object, uint64_t base, const char *code,
			  const char *path)
{
	const struct hook_patch *patch = shared(object->patches),
				*end = patch + object->patch_count;
	long file = SYS(openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);

	while (patch < end && replace(stretch_from(patch, end, base), base, code, file))
		patch = stretch_from(patch, end, base).end;
	SYS(close, file);
	return patch == end;
}

char *install(struct hook_object *object, uint64_t base, const char *path)
{
	if (process.sealed || !is_as_in_file(object, (char *)base)) {
		object->failure = process.sealed ? FAILED_FORBIDDEN : FAILED_CHANGED;
		return NULL;
	}
	char *code = map_near(base, base + object->high - object->low, object->code_size);

	/* The trampolines stay even if only some of the patches have gone in. */
	if (!code)
		object->failure = FAILED_NO_PLACE;
	else if (!write_trampolines(object, code, base) || !write_patches(object, base, code, path))
		object->failure = FAILED_FORBIDDEN;
	else
		FETCH_ADD(object->installs, 1);
	return code;
}
