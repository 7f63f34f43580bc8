/* Corrects a word of a trampoline or a patch, once it is known where it leads. */
#pragma once

#include "hooks.h"

/* The word will be `at`. An x86 one holds the distance to its instruction's end. */
static inline void hook_fix(char *place, __u64 at, enum hook_fix kind, __u64 to)
{
	__u64 distance = to - at, pages = (to >> 12) - (at >> 12);
	__u32 word;

	__builtin_memcpy(&word, place, sizeof(word));
	if (kind == FIX_DISTANCE)
		word = distance - word;
	else if (kind == FIX_LOCAL)
		word += to;
	else if (kind == FIX_BRANCH)
		word |= distance >> 2 & 0x3ffffff;
	else if (kind == FIX_PAGE)
		word |= (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
	if (kind == FIX_ADDRESS)
		__builtin_memcpy(place, &to, sizeof(to));
	else
		__builtin_memcpy(place, &word, sizeof(word));
}

/* Writes a patch to `place`, for an object at `base` with its trampolines at `code`. */
static inline void hook_apply(char *place, const struct hook_patch *patch, __u64 base, __u64 code)
{
	__builtin_memcpy(place, patch->after, patch->length);
	if (patch->kind)
		hook_fix(place + patch->length - 4, base + patch->at + patch->length - 4,
			 patch->kind, code + patch->to);
}

/* Writes an object's trampolines to `place`, as they have to be at `code`. */
static inline void hook_copy_code(char *place, const struct hooks *hooks,
				  const struct hook_object *object, __u64 base, __u64 code,
				  __s64 local_offset)
{
	const struct hook_fixup *fixups = hooks_at(hooks, object->fixups);

	__builtin_memcpy(place, hooks_at(hooks, object->code), object->code_size);
	for (__u32 i = 0; i < object->fixup_count; i++)
		hook_fix(place + fixups[i].at, code + fixups[i].at, fixups[i].kind,
			 fixups[i].kind == FIX_LOCAL ? (__u64)local_offset : base + fixups[i].to);
}
