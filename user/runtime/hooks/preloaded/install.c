/* Patches an object's code, before any of it runs. */
#include <fcntl.h>

#include "hook_fix.h"
#include "runtime/hooks/preloaded/install.h"

static bool is_as_in_file(const struct hook_object *object, const char *base)
{
	const struct hook_patch *patches = planned(object->patches);

	for (const struct hook_patch *patch = patches; patch < patches + object->patch_count;
	     patch++)
		for (int i = 0; i < patch->length; i++)
			if ((uint8_t)base[patch->at + i] != patch->before[i])
				return false;
	return true;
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
 * A debugger's breakpoints are only in the pages that run. Those of uprobes are in any executable
 * mapping of the file, and must not come along.
 */
static void keep_breakpoints(char *copy, const char *running, long size, long file, long offset)
{
	long fresh = SYS(mmap, 0, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, offset);

	if (fresh <= 0)
		return;
	for (long i = 0; i < size; i++)
		if (running[i] != copy[i] && running[i] != ((const char *)fresh)[i])
			copy[i] = running[i];
	SYS(munmap, fresh, size);
}

/*
 * A patched copy takes the pages' place. It is no file's, so the kernel puts no uprobe into it,
 * which would run the file's instruction and go on in the middle of a jump.
 */
static bool replace(struct stretch stretch, uint64_t base, const char *code, long file)
{
	char *copy = map_memory(0, stretch.size, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1);
	uint64_t offset = stretch.first->offset - (base + stretch.first->at - stretch.start);
	const struct hook_patch *last = stretch.end - 1;

	if (!copy)
		return false;
	long size = SYS(pread64, file, (long)copy, (long)stretch.size, (long)offset);

	if (size > 0)
		keep_breakpoints(copy, (const char *)stretch.start, size, file, (long)offset);
	for (const struct hook_patch *patch = stretch.first; patch <= last; patch++)
		hook_apply(copy + (base + patch->at - stretch.start), patch, base, (uintptr_t)code);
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
	const struct hook_patch *patch = planned(object->patches),
				*end = patch + object->patch_count;
	long file = SYS(openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);

	while (patch < end && replace(stretch_from(patch, end, base), base, code, file))
		patch = stretch_from(patch, end, base).end;
	SYS(close, file);
	return patch == end;
}

static bool write_trampolines(const struct hook_object *object, char *code, uint64_t base)
{
	hook_copy_code(code, process.hooks, object, base, (uintptr_t)code,
		       (int64_t)((uintptr_t)&local - thread_pointer()));
	trampolines_open(code);
	debugger_describe(object, code);
	__builtin___clear_cache(code, code + object->code_size);
	return !SYS(mprotect, (long)code + process.plan.page, object->code_size - process.plan.page,
		    PROT_READ | PROT_EXEC);
}

/* The trampolines stay even if only some of the patches have gone in. */
static enum hook_failure try_install(const struct hook_object *object, uint64_t base,
				     const char *path, char **code)
{
	if (process.sealed)
		return FAILED_FILTERED;
	if (!is_as_in_file(object, (char *)base))
		return FAILED_CHANGED;
	if (!(*code = trampolines_map(object, base)))
		return FAILED_NO_PLACE;
	return write_trampolines(object, *code, base) && write_patches(object, base, *code, path)
		       ? FAILED_NOT
		       : FAILED_FORBIDDEN;
}

char *install(uint32_t index, uint64_t base, const char *path)
{
	char *code = NULL;
	enum hook_failure failure = try_install(&process.hooks->objects[index], base, path, &code);

	if (failure)
		process.run_counters->objects[index].failure = failure;
	else
		FETCH_ADD(process.run_counters->objects[index].installs, 1);
	if (code && !failure) {
		debugger_add(index, code);
		semaphores_change(&process.hooks->objects[index], base, 1);
	}
	return code;
}
