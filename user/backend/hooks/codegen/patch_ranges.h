/* Finds room in one function for the jumps that lead to its moved instructions. */
#pragma once

#include "backend/hooks/codegen/patcher.h"

/* What has become of a byte of the text. */
enum {
	USE_NONE,
	USE_MOVED,   /* it begins an instruction that has a copy */
	USE_COVERED, /* it is inside one, or is padding that a patch has taken */
};

struct windows {
	struct patched_object *patched;
	const struct function_code *code;
	ARRAY(const struct insn *) jumps; /* its own direct ones, by destination */
	bool computes_labels;		  /* so any instruction may be jumped to */
};

/* Returns NULL, or why nothing of the function may move. */
const char *windows_open(struct windows *windows);
/* Has every way to the instruction lead to a copy of it. */
bool windows_move(struct windows *windows, const struct insn *insn);
/* Whether anything but the function's own direct jumps may lead there. */
bool windows_has_hidden_way(const struct windows *windows, uint64_t address);
/* Whether it is an indirect jump that is sure to stay in the function. */
bool windows_is_switch(const struct windows *windows, const struct insn *insn);
/* Whether emit_compare() can go before that exit, although it changes the flags. */
bool windows_may_compare(const struct windows *windows, const struct insn *exit);

/* Once all is placed: gives each short loop that has a moved branch a whole copy to run in. */
void windows_copy_loops(struct patched_object *patched);

struct windows_mark {
	size_t moved, patches;
};

static inline struct windows_mark windows_mark(const struct windows *windows)
{
	return (struct windows_mark){ windows->patched->moved.count,
				      windows->patched->patches.count };
}

static inline uint8_t *use_at(const struct patched_object *patched, uint64_t address)
{
	return &patched->uses[address - patched->text.start];
}

void windows_add_moved(struct windows *windows, const struct insn *insn);
void windows_add_patch(struct windows *windows, struct patch patch);
void windows_undo(struct windows *windows, struct windows_mark mark);
