/* One branch takes the place of one instruction, so there is always space. */
#include "backend/hooks/codegen/patch_ranges.h"

const char *ranges_open(__attribute__((unused)) struct patch_ranges *ranges)
{
	return NULL;
}

static bool can_move(const struct insn *insn, const uint8_t *bytes)
{
	switch (insn->flow) {
	case FLOW_NEXT:
		/* One that cannot be probed is a literal's load, or in a pair of exclusive ones. */
		return insn->probeable || (insn->keeps_stack && !insn->loads) || insn->padding;
	case FLOW_BRANCH:
		return insn->probeable;
	case FLOW_CALL:
		return true;
	case FLOW_INDIRECT_CALL: /* its copy sets x30 first */
		return insn->probeable && insn->guard.base != 30;
	case FLOW_RETURN: /* the newest kind checks the return address against its own */
		return (bytes[3] & 0xfe) == 0xd6;
	default:
		return insn->flow == FLOW_JUMP || insn->flow == FLOW_INDIRECT_JUMP;
	}
}

bool ranges_move(struct patch_ranges *ranges, const struct insn *insn)
{
	if (*use_at(ranges->patched, insn->address) == USE_MOVED)
		return true;
	if (!can_move(insn, object_code(ranges->code->object,
					(struct range){ insn->address, insn_end(insn) })))
		return false;
	ranges_add_moved(ranges, insn);
	ranges_add_patch(ranges, (struct patch){ insn->address, insn->address });
	return true;
}

static void count_jumps(struct patched_object *patched)
{
	struct insn insn;

	patched->ways_in = xcalloc(patched->text.end - patched->text.start, 1);
	for (uint64_t at = patched->text.start; at < patched->text.end; at += 4) {
		if (!body_peek(patched->object, at, &insn) || !insn_jumps(&insn) ||
		    !range_holds(patched->text, insn.to))
			continue;
		uint8_t *ways = &patched->ways_in[insn.to - patched->text.start];

		*ways += *ways < UINT8_MAX;
	}
}

/* An indirect jump is left out, as it has to arrive at a landing pad. */
bool ranges_has_hidden_way(const struct patch_ranges *ranges, uint64_t address)
{
	unsigned own = 0;

	if (!ranges->patched->ways_in)
		count_jumps(ranges->patched);
	EACH (piece, ranges->code->pieces)
		EACH (insn, piece->body.insns)
			own += insn_jumps(insn) && insn->to == address;
	return ranges->patched->ways_in[address - ranges->patched->text.start] > own;
}

/* The tests here change none, and a comparison would be no cheaper. */
bool ranges_flags_are_dead(__attribute__((unused)) const struct patch_ranges *ranges,
			   __attribute__((unused)) uint64_t address)
{
	return false;
}

bool ranges_is_switch(__attribute__((unused)) const struct patch_ranges *ranges,
		      __attribute__((unused)) const struct insn *insn)
{
	return false;
}

/* Only a loop to the entry has a moved branch, and its instructions are to be counted exactly. */
void ranges_copy_loops(__attribute__((unused)) struct patched_object *patched)
{
}
