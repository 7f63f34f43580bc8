/* One branch takes the place of one instruction, so there is always room. */
#include "backend/hooks/codegen/patch_ranges.h"

const char *windows_open(__attribute__((unused)) struct windows *windows)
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
	case FLOW_RETURN: /* the newest kind checks the return address against its own */
		return (bytes[3] & 0xfe) == 0xd6;
	default:
		return insn->flow == FLOW_JUMP || insn->flow == FLOW_INDIRECT_JUMP;
	}
}

bool windows_move(struct windows *windows, const struct insn *insn)
{
	if (*use_at(windows->patched, insn->address) == USE_MOVED)
		return true;
	if (!can_move(insn, object_code(windows->code->object,
					(struct range){ insn->address, insn_end(insn) })))
		return false;
	windows_add_moved(windows, insn);
	windows_add_patch(windows, (struct patch){ insn->address, insn->address });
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
bool windows_has_hidden_way(const struct windows *windows, uint64_t address)
{
	unsigned own = 0;

	if (!windows->patched->ways_in)
		count_jumps(windows->patched);
	EACH (piece, windows->code->pieces)
		EACH (insn, piece->body.insns)
			own += insn_jumps(insn) && insn->to == address;
	return windows->patched->ways_in[address - windows->patched->text.start] > own;
}

/* It would take two registers here, so it is no cheaper than the test. */
bool windows_may_compare(__attribute__((unused)) const struct windows *windows,
			 __attribute__((unused)) const struct insn *exit)
{
	return false;
}

bool windows_is_switch(__attribute__((unused)) const struct windows *windows,
		       __attribute__((unused)) const struct insn *insn)
{
	return false;
}

/* Only a loop to the entry has a moved branch, and its instructions are to be counted exactly. */
void windows_copy_loops(__attribute__((unused)) struct patched_object *patched)
{
}
