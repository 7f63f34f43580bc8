/* The record of what is moved and patched, for either instruction set. */
#include "backend/hooks/codegen/patch_ranges.h"

#include "backend/hooks/codegen/emit.h"

void ranges_add_moved(struct patch_ranges *ranges, const struct insn *insn)
{
	memset(use_at(ranges->patched, insn->address), USE_COVERED, insn->length);
	*use_at(ranges->patched, insn->address) = USE_MOVED;
	APPEND(ranges->patched->moved, *insn);
}

void ranges_add_patch(struct patch_ranges *ranges, struct patch patch)
{
	for (uint64_t at = patch.at; at < patch.at + patch_length(&patch); at++)
		*use_at(ranges->patched, at) = *use_at(ranges->patched, at) ?: USE_COVERED;
	APPEND(ranges->patched->patches, patch);
}

void ranges_undo(struct patch_ranges *ranges, struct ranges_mark mark)
{
	struct patched_object *patched = ranges->patched;

	while (patched->moved.count > mark.moved) {
		const struct insn *insn = &patched->moved.at[--patched->moved.count];

		memset(use_at(patched, insn->address), USE_NONE, insn->length);
	}
	while (patched->patches.count > mark.patches) {
		const struct patch *patch = &patched->patches.at[--patched->patches.count];

		memset(use_at(patched, patch->at), USE_NONE, patch_length(patch));
	}
}
