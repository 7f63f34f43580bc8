/* Finds the cheapest safe instruction for an entry probe. */
#include "sites/entry.h"

#include <string.h>

#include "binary/cfi.h"

enum {
	MOST_PASSED = 6,
	SHORT_REACH = 130, /* of an x86 jump with one byte of distance */
};

/* A bit for each byte of the file that something which looks like a long jump goes to. */
static void map_long_jumps(struct object *object)
{
	const uint8_t *file = object->bytes;
	size_t size = object->size;

	object->jump_targets = xcalloc(size / 8 + 1, 1);
	EACH (segment, object->code) {
		uint64_t end = segment->p_offset + segment->p_filesz;

		for (uint64_t at = segment->p_offset + 1; at + 5 <= end; at++) {
			int32_t distance;

			if (file[at] != 0xe9 && (file[at - 1] != 0x0f || file[at] >> 4 != 8))
				continue;
			memcpy(&distance, file + at + 1, sizeof(distance));
			uint64_t to = at + 5 + distance;

			if (to < size)
				object->jump_targets[to / 8] |= 1 << to % 8;
		}
	}
}

static bool is_jump_to(struct object *object, uint64_t from, uint64_t to)
{
	struct range range = function_range(object, from);
	struct body body;
	bool decoded = body_read(&body, object, range);
	const struct insn *insn = body_at(&body, from);
	bool jumps = range.end && (!decoded || (insn && insn->to == to));

	body_free(&body);
	return jumps;
}

/* Assembly shares code: glibc's mempcpy jumps to the second instruction of memmove. */
static bool is_entered_from_outside(struct object *object, struct range own, uint64_t address)
{
	uint64_t offset = object_offset(object, address);

	if (!object->jump_targets)
		map_long_jumps(object);
	if (object->jump_targets[offset / 8] >> offset % 8 & 1)
		return true;
	for (uint64_t from = address - SHORT_REACH; from != address + SHORT_REACH; from++) {
		const uint8_t *code = object_code(object, (struct range){ from, from + 2 });

		if (code && !range_holds(own, from) && (code[0] == 0xeb || code[0] >> 4 == 7) &&
		    from + 2 + (int8_t)code[1] == address && is_jump_to(object, from, address))
			return true;
	}
	return false;
}

static bool can_pass(const struct function_code *code, const struct body *body,
		     const struct insn *insn)
{
	const struct insn *next = insn + 1;

	if (next == body->insns.at + body->insns.count || insn->flow != FLOW_NEXT ||
	    insn->system_call || !(insn->keeps_stack || insn->pushes) || next->jumped_to)
		return false;
	return CALL_PUSHES == 0 ||
	       !is_entered_from_outside(code->object, body->range, next->address);
}

static const struct insn *first_emulated(const struct function_code *code, const struct body *body)
{
	const struct insn *first = body->insns.at, *end = first + body->insns.count, *insn = first;

	while (insn < end && insn - first < MOST_PASSED && insn->harmless &&
	       (insn->keeps_values || !code->values_wanted) && !(insn->emulated && insn->probeable))
		insn++;
	/* An exit leaves nothing to measure, and an emulated call can miss the shadow stack. */
	if (insn == end || !insn->emulated || !insn->probeable || insn->flow == FLOW_CALL ||
	    (insn_jumps(insn) && (code->jumps_wanted || !range_holds(body->range, insn->to))))
		return NULL;
	/* Without a frame, a switch could be in a loop that starts among those passed over. */
	if (insn > first && body->jumps_indirectly && !cfi_has_frame(code->object, insn_end(insn)))
		return NULL;
	for (; first < insn; first++)
		if (!can_pass(code, body, first))
			return NULL;
	return insn;
}

const struct insn *entry_choose(const struct function_code *code, const struct piece *piece)
{
	const struct body *body = &piece->body;
	const struct insn *insn = body_at(body, body->range.start);

	/* Past the place that ftrace patches. Only spans ask, and any early instruction serves
	 * them. */
	for (int i = 0; code->object->kernel && insn && i < MOST_PASSED; i++) {
		if (i > 1 && insn->probeable)
			return insn;
		insn = insn->flow == FLOW_NEXT ? body_at(body, insn_end(insn)) : NULL;
	}
	if (!insn || !code->decoded || code->object->kernel)
		return insn && insn->probeable ? insn : NULL;
	const struct insn *emulated = first_emulated(code, body);

	if (emulated)
		return emulated;
	for (; !insn->probeable; insn++)
		if (insn - body->insns.at == UINT8_MAX || !can_pass(code, body, insn))
			return NULL;
	return insn;
}
