/* Maps an object's trampolines and patches its code, before any of that runs. */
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

/* Makes the word at `place` lead there. An x86 one holds the distance to its instruction's end. */
static void fix(char *place, enum hook_fix kind, uint64_t to)
{
	uint64_t distance = to - (uintptr_t)place, pages = (to >> 12) - ((uintptr_t)place >> 12);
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
		fix(code + fixups[i].at, fixups[i].kind, base + fixups[i].to);
	__builtin___clear_cache(code, code + object->code_size);
	return !SYS(mprotect, (long)code + process.plan.page, object->code_size - process.plan.page,
		    PROT_READ | PROT_EXEC);
}

/* Page by page, as there may be data between the object's stretches of code. */
static bool protect(const struct hook_object *object, uint64_t base, int extra)
{
	const struct hook_patch *patch = shared(object->patches),
				*end = patch + object->patch_count;
	uint64_t page = process.plan.page;

	while (patch < end) {
		uint64_t start = (base + patch->at) & -page, last = start;

		for (; patch < end && ((base + patch->at) & -page) <= last + page; patch++)
			last = (base + patch->at + patch->length - 1) & -page;
		if (SYS(mprotect, (long)start, (long)(last + page - start),
			PROT_READ | PROT_EXEC | extra))
			return false;
	}
	return true;
}

static void write_patches(const struct hook_object *object, char *base, const char *code)
{
	const struct hook_patch *patches = shared(object->patches);

	for (const struct hook_patch *patch = patches; patch < patches + object->patch_count;
	     patch++) {
		char *place = base + patch->at;

		__builtin_memcpy(place, patch->after, patch->length);
		if (patch->kind)
			fix(place + patch->length - 4, patch->kind, (uintptr_t)code + patch->to);
		__builtin___clear_cache(place, place + patch->length);
	}
}

char *install(struct hook_object *object, uint64_t base)
{
	if (!is_as_in_file(object, (char *)base)) {
		object->failure = FAILED_CHANGED;
		return NULL;
	}
	char *code = map_near(base, base + object->high - object->low, object->code_size);

	if (!code) {
		object->failure = FAILED_NO_PLACE;
		return NULL;
	}
	if (!write_trampolines(object, code, base) || !protect(object, base, PROT_WRITE)) {
		object->failure = FAILED_FORBIDDEN;
		SYS(munmap, (long)code, object->code_size);
		return NULL;
	}
	write_patches(object, (char *)base, code);
	protect(object, base, 0);
	FETCH_ADD(object->installs, 1);
	return code;
}
