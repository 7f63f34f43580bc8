/* The record of what is moved and patched, for either instruction set. */
#include "backend/hooks/codegen/patch_ranges.h"

#include "backend/hooks/codegen/emit.h"

void windows_add_moved(struct windows *windows, const struct insn *insn)
{
	memset(use_at(windows->patched, insn->address), USE_COVERED, insn->length);
	*use_at(windows->patched, insn->address) = USE_MOVED;
	APPEND(windows->patched->moved, *insn);
}

void windows_add_patch(struct windows *windows, struct patch patch)
{
	for (uint64_t at = patch.at; at < patch.at + patch_length(&patch); at++)
		*use_at(windows->patched, at) = *use_at(windows->patched, at) ?: USE_COVERED;
	APPEND(windows->patched->patches, patch);
}

void windows_undo(struct windows *windows, struct windows_mark mark)
{
	struct patched_object *patched = windows->patched;

	while (patched->moved.count > mark.moved) {
		const struct insn *insn = &patched->moved.at[--patched->moved.count];

		memset(use_at(patched, insn->address), USE_NONE, insn->length);
	}
	while (patched->patches.count > mark.patches) {
		const struct patch *patch = &patched->patches.at[--patched->patches.count];

		memset(use_at(patched, patch->at), USE_NONE, patch_length(patch));
	}
}
