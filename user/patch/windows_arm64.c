/* One branch takes the place of one instruction, so it does not matter who jumps there. */
#include "patch/windows.h"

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

/* Such a jump would only count as a call. */
bool windows_has_hidden_way(__attribute__((unused)) const struct windows *windows,
			    __attribute__((unused)) uint64_t address)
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
