/* Finds the exits at which a trampoline can make a comparison, as no program could tell. */
#include "backend/hooks/codegen/jump_targets.h"

enum {
	MOST_STEPS = 32
};

/* Whether the code there replaces all flags before it reads any. */
static bool replaces_flags(const struct object *object, uint64_t at)
{
	struct insn insn;

	for (int step = 0; step < MOST_STEPS && body_peek(object, at, &insn); step++) {
		if (insn.flags_use != FLAGS_IGNORED)
			return insn.flags_use != FLAGS_NEEDED;
		if (insn.flow != FLOW_NEXT && insn.flow != FLOW_JUMP && insn.flow != FLOW_CALL)
			return false;
		at = insn.flow == FLOW_NEXT ? insn_end(&insn) : insn.to;
	}
	return false;
}

/* Whether every way to the exit has last set the flags by freeing a stack frame. */
static bool has_flags_of_stack(const struct windows *windows, const struct insn *exit)
{
	const struct insn *first = code_piece_at(windows->code, exit->address)->body.insns.at;

	for (const struct insn *after = exit; after > first; after--) {
		const struct insn *insn = after - 1;

		if (insn_end(insn) != after->address || insn->flow != FLOW_NEXT || insn->padding)
			return false;
		if (insn->flags_use != FLAGS_IGNORED)
			return insn->flags_use == FLAGS_OF_STACK && !windows->computes_labels &&
			       !ways_in_any(windows,
					    (struct range){ after->address, exit->address + 1 });
	}
	return false;
}

bool windows_may_compare(const struct windows *windows, const struct insn *exit)
{
	if (exit->flow == FLOW_JUMP && replaces_flags(windows->code->object, exit->to))
		return true;
	return (exit->flow == FLOW_JUMP || exit->flow == FLOW_RETURN) &&
	       has_flags_of_stack(windows, exit);
}
