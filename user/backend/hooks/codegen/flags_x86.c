/* Finds the places at which a trampoline can make a comparison, as no program could tell. */
#include "backend/hooks/codegen/patch_ranges.h"

enum {
	MOST_STEPS = 32
};

bool ranges_flags_are_dead(const struct patch_ranges *ranges, uint64_t address)
{
	struct insn insn;

	for (int step = 0; step < MOST_STEPS && body_peek(ranges->code->object, address, &insn);
	     step++) {
		if (insn.flags_use != FLAGS_IGNORED)
			return insn.flags_use == FLAGS_REPLACED;
		if (insn.flow != FLOW_NEXT && insn.flow != FLOW_JUMP && insn.flow != FLOW_CALL)
			return false;
		address = insn.flow == FLOW_NEXT ? insn_end(&insn) : insn.to;
	}
	return false;
}
