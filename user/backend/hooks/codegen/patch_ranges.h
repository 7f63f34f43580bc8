/* Finds space in one function for the jumps that lead to its moved instructions. */
#pragma once

#include "backend/hooks/codegen/patcher.h"

/* What has become of a byte of the text. */
enum {
	USE_NONE,
	USE_MOVED,   /* it begins an instruction that has a copy */
	USE_COVERED, /* it is inside one, or is padding that a patch has taken */
};

struct patch_ranges {
	struct patched_object *patched;
	const struct function_code *code;
	ARRAY(const struct insn *) jumps; /* its own direct ones, by destination */
	bool computes_labels;		  /* so any instruction may be jumped to */
};

/* Returns NULL, or why nothing of the function may move. */
const char *ranges_open(struct patch_ranges *ranges);
/* Relocates the instruction: every path to it then leads to its copy in a trampoline. */
bool ranges_move(struct patch_ranges *ranges, const struct insn *insn);
/* Whether anything but the function's own direct jumps may lead there. */
bool ranges_has_hidden_way(const struct patch_ranges *ranges, uint64_t address);
/* Whether it is an indirect jump that is sure to stay in the function. */
bool ranges_is_switch(const struct patch_ranges *ranges, const struct insn *insn);
/* Whether the code there replaces all flags before it reads any, so that a hook may compare. */
bool ranges_flags_are_dead(const struct patch_ranges *ranges, uint64_t address);

/* Once all is placed: gives each short loop that has a moved branch a whole copy to run in. */
void ranges_copy_loops(struct patched_object *patched);

struct ranges_mark {
	size_t moved, patches;
};

static inline struct ranges_mark ranges_mark(const struct patch_ranges *ranges)
{
	return (struct ranges_mark){ ranges->patched->moved.count, ranges->patched->patches.count };
}

static inline uint8_t *use_at(const struct patched_object *patched, uint64_t address)
{
	return &patched->uses[address - patched->text.start];
}

void ranges_add_moved(struct patch_ranges *ranges, const struct insn *insn);
void ranges_add_patch(struct patch_ranges *ranges, struct patch patch);
void ranges_undo(struct patch_ranges *ranges, struct ranges_mark mark);
