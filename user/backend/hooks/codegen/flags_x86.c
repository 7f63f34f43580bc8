/* Finds the exits at which a trampoline can make a comparison, as no program could tell. */
#include "backend/hooks/codegen/patch_ranges.h"

enum {
	MOST_STEPS = 32
};

/* Whether the code there replaces all flags before it reads any. */
static bool replaces_flags(const struct object *object, uint64_t at)
{
	struct insn insn;

	for (int step = 0; step < MOST_STEPS && body_peek(object, at, &insn); step++) {
		if (insn.flags_use != FLAGS_IGNORED)
			return insn.flags_use == FLAGS_REPLACED;
		if (insn.flow != FLOW_NEXT && insn.flow != FLOW_JUMP && insn.flow != FLOW_CALL)
			return false;
		at = insn.flow == FLOW_NEXT ? insn_end(&insn) : insn.to;
	}
	return false;
}

bool ranges_may_compare(const struct patch_ranges *ranges, const struct insn *exit)
{
	return exit->flow == FLOW_JUMP && replaces_flags(ranges->code->object, exit->to);
}
