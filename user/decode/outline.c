#include "decode/outline.h"

#include "binary/cfi.h"
#include "binary/kernel_code.h"
#include "binary/names.h"

enum {
	MAX_PIECES = 64
};

void outline_add(struct outline *outline, struct range range, bool entry, bool part)
{
	struct piece *piece = APPEND(outline->pieces, { .entry = entry, .part = part });

	if (outline->pieces.count == 1)
		outline->decoded = true;
	outline->decoded &= body_read(&piece->body, outline->object, range);
	if (outline->object->kernel)
		EACH (insn, piece->body.insns)
			kernel_reread(outline->object, insn);
}

const struct piece *outline_piece_at(const struct outline *outline, uint64_t address)
{
	EACH (piece, outline->pieces)
		if (range_holds(piece->body.range, address))
			return piece;
	return NULL;
}

static bool jumps_back(const struct outline *outline, struct range range)
{
	bool back = false;
	struct body body;

	body_read(&body, outline->object, range);
	EACH (insn, body.insns) {
		const struct piece *piece = outline_piece_at(outline, insn->to);

		back |= insn_jumps(insn) && piece && insn->to != piece->body.range.start;
	}
	body_free(&body);
	return back;
}

static bool is_continuation(const struct outline *outline, const struct insn *jump,
			    struct range range)
{
	struct object *object = outline->object;
	const struct symbol *symbol = symbols_at(object_symbols(object), jump->to);

	EACH (stubs, object->stubs)
		if (range_holds(*stubs, jump->to))
			return false;
	if (jump->to != range.start || frame_is_open(object, jump->address))
		return true;
	if (!symbol)
		return jumps_back(outline, range);
	return !object->go && name_split(symbol->name).cold;
}

void outline_complete(struct outline *outline)
{
	/* By index, as the array grows. */
	for (size_t i = 0; outline->decoded && i < outline->pieces.count; i++) {
		struct body body = outline->pieces.at[i].body;

		EACH (insn, body.insns) {
			if (!insn_jumps(insn) || outline_piece_at(outline, insn->to))
				continue;
			struct range range = function_range(outline->object, insn->to);

			if (range.end && is_continuation(outline, insn, range))
				outline_add(outline, range, false, false);
		}
		outline->decoded &= outline->pieces.count <= MAX_PIECES;
	}
}

void outline_free(struct outline *outline)
{
	EACH (piece, outline->pieces)
		body_free(&piece->body);
	free(outline->pieces.at);
}

const char *outline_problem(const struct outline *outline)
{
	if (outline->object->kernel && !outline->pieces.at[0].body.insns.count)
		return "the kernel's code cannot be read. That takes /proc/kcore, and "
		       "kernel.kptr_restrict below 2";
	return "its function's code does not decode";
}
