/* Decodes a stretch of code by following its control flow. */
#include "decode/body.h"

#include <string.h>

enum mark {
	MARK_START = 1,
	MARK_INSIDE = 2,
	MARK_LOADED = 4,
	MARK_NAMED = 8, /* its address is taken: data, or the label of a computed goto */
	MARK_TARGET = 16,
};

enum {
	X86_LOCK = 0xf0,
	LONGEST_INSTRUCTION = 15,
	EXCLUSIVE_REACH = 16
};

struct decoder {
	struct body *body;
	const uint8_t *code;
	uint8_t *marks; /* for each byte */
	ARRAY(uint64_t) pending;
};

static uint8_t *mark_at(const struct decoder *decoder, uint64_t address)
{
	return &decoder->marks[address - decoder->body->range.start];
}

static const struct insn *decode_one(struct decoder *decoder, uint64_t address, bool reached)
{
	struct body *body = decoder->body;
	struct insn insn;

	if (!insn_decode(decoder->code + (address - body->range.start), body->range.end - address,
			 address, &insn))
		return NULL;
	for (uint64_t at = address; at < insn_end(&insn); at++) {
		if (*mark_at(decoder, at) & (MARK_START | MARK_INSIDE))
			return NULL;
		*mark_at(decoder, at) |= at == address ? MARK_START : MARK_INSIDE;
	}
	if (range_holds(body->range, insn.refers) && !insn.page)
		*mark_at(decoder, insn.refers) |= insn.loads ? MARK_LOADED : MARK_NAMED;
	if (range_holds(body->range, insn.to)) {
		/* An entry is expected to be called. */
		if (insn_jumps(&insn) || insn.to != body->range.start)
			*mark_at(decoder, insn.to) |= MARK_TARGET;
		APPEND(decoder->pending, insn.to);
	}
	body->jumps_indirectly |= insn.flow == FLOW_INDIRECT_JUMP && insn.guard.kind;
	insn.reached = reached;
	return APPEND(body->insns, insn);
}

/* Follows direct jumps and calls from the pending addresses. */
static bool follow(struct decoder *decoder, bool reached)
{
	struct range range = decoder->body->range;

	while (decoder->pending.count) {
		uint64_t at = decoder->pending.at[--decoder->pending.count];

		/* glibc jumps over a lock prefix when it has one thread. */
		if (*mark_at(decoder, at) & MARK_INSIDE &&
		    !(*mark_at(decoder, at - 1) & MARK_START &&
		      decoder->code[at - 1 - range.start] == X86_LOCK))
			return false;
		while (at < range.end &&
		       !(*mark_at(decoder, at) & (MARK_START | MARK_INSIDE | MARK_LOADED))) {
			const struct insn *insn = decode_one(decoder, at, reached);

			if (!insn)
				return false;
			at = insn_falls_through(insn) ? insn_end(insn) : range.end;
		}
	}
	return true;
}

/* What no direct jump reaches is a case of a switch, a landing pad, padding, or data. */
static bool fill_gaps(struct decoder *decoder)
{
	const struct body *body = decoder->body;
	int data = body->jumps_indirectly || body->names_handlers ? MARK_LOADED
								  : MARK_LOADED | MARK_NAMED;
	bool in_data = false;

	for (uint64_t at = body->range.start; at < body->range.end; at++) {
		uint8_t mark = *mark_at(decoder, at);

		if (mark & (MARK_START | MARK_INSIDE))
			in_data = false;
		else if (mark & data)
			in_data = true;
		else if (!in_data && !decode_one(decoder, at, false))
			return false;
	}
	return follow(decoder, false);
}

static int compare_insns(const void *left, const void *right)
{
	return COMPARE(((const struct insn *)left)->address, ((const struct insn *)right)->address);
}

static bool decode(struct body *body, const uint8_t *code)
{
	struct range range = body->range;
	SCOPED uint8_t *marks = xcalloc(range.end - range.start, 1);
	struct decoder decoder = { .body = body, .code = code, .marks = marks };
	int exclusive = 0;

	APPEND(decoder.pending, range.start);
	bool decoded = follow(&decoder, true) && fill_gaps(&decoder) && body->insns.count;

	free(decoder.pending.at);
	SORT(body->insns, compare_insns);
	EACH (insn, body->insns) {
		insn->jumped_to = *mark_at(&decoder, insn->address) & MARK_TARGET;
		if (insn->locks || insn->unlocks)
			exclusive = insn->locks ? EXCLUSIVE_REACH : 0;
		if (exclusive) {
			exclusive = insn_falls_through(insn) ? exclusive - 1 : 0;
			insn->probeable = false;
		}
	}
	return decoded;
}

bool body_decode(struct body *body, const uint8_t *code, struct range range)
{
	*body = (struct body){ .range = range };
	return decode(body, code);
}

bool body_read(struct body *body, const struct object *object, struct range range)
{
	const uint8_t *code = object_code(object, range);

	*body = (struct body){ .range = range, .names_handlers = object->ocaml };
	bool decoded = code && decode(body, code);

	/* The kernel would leave the shadow stack without the call's return address. */
	EACH (insn, body->insns)
		if (object->shadow_stack && insn_calls(insn))
			insn->probeable = false;
	return decoded;
}

bool body_peek(const struct object *object, uint64_t address, struct insn *insn)
{
	for (size_t size = LONGEST_INSTRUCTION; size; size--) {
		const uint8_t *code =
			object_code(object, (struct range){ address, address + size });

		if (code)
			return insn_decode(code, size, address, insn);
	}
	return false;
}

void body_free(struct body *body)
{
	free(body->insns.at);
}

struct insn *body_at(const struct body *body, uint64_t address)
{
	return SEARCH(body->insns, &(struct insn){ .address = address }, compare_insns);
}
