/* Gathers and decodes the pieces of a function. */
#include "decode/code.h"

#include "binary/cfi.h"
#include "binary/kernel_code.h"
#include "binary/names.h"

enum {
	MAX_PIECES = 64
};

void code_add(struct function_code *code, struct range range, bool entry, bool part)
{
	struct piece *piece = APPEND(code->pieces, { .entry = entry, .part = part });

	if (code->pieces.count == 1)
		code->decoded = true;
	code->decoded &= body_read(&piece->body, code->object, range);
	if (code->object->kernel)
		EACH (insn, piece->body.insns)
			kernel_reread(code->object, insn);
}

const struct piece *code_piece_at(const struct function_code *code, uint64_t address)
{
	EACH (piece, code->pieces)
		if (range_holds(piece->body.range, address))
			return piece;
	return NULL;
}

static bool jumps_back(const struct function_code *code, struct range range)
{
	bool back = false;
	struct body body;

	body_read(&body, code->object, range);
	EACH (insn, body.insns) {
		const struct piece *piece = code_piece_at(code, insn->to);

		back |= insn_jumps(insn) && piece && insn->to != piece->body.range.start;
	}
	body_free(&body);
	return back;
}

static bool is_whole_function(struct object *object, struct range range)
{
	const struct symbol *symbol = symbols_at(object_symbols(object), range.start);

	return symbol && (object->go || !name_split(symbol->name).cold);
}

static bool is_continuation(const struct function_code *code, const struct insn *jump,
			    struct range range)
{
	struct object *object = code->object;
	const struct symbol *symbol = symbols_at(object_symbols(object), jump->to);

	EACH (stubs, object->stubs)
		if (range_holds(*stubs, jump->to))
			return false;
	if (jump->to != range.start || cfi_has_frame(object, jump->address))
		return true;
	return symbol ? !is_whole_function(object, range) : jumps_back(code, range);
}

void code_complete(struct function_code *code)
{
	/* By index, as the array grows. */
	for (size_t i = 0; code->decoded && i < code->pieces.count; i++) {
		struct body body = code->pieces.at[i].body;

		EACH (insn, body.insns) {
			if (!insn_jumps(insn) || code_piece_at(code, insn->to))
				continue;
			struct range range = function_range(code->object, insn->to);

			if (!range.end || !is_continuation(code, insn, range))
				continue;
			code_add(code, range, false, false);
			code->pieces.at[code->pieces.count - 1].borrowed =
				is_whole_function(code->object, range) &&
				!cfi_has_frame(code->object, insn->address);
		}
		code->decoded &= code->pieces.count <= MAX_PIECES;
	}
}

void code_free(struct function_code *code)
{
	EACH (piece, code->pieces)
		body_free(&piece->body);
	free(code->pieces.at);
}

const char *code_problem(const struct function_code *code)
{
	if (code->object->kernel && !code->pieces.at[0].body.insns.count)
		return "the kernel's code cannot be read. That takes /proc/kcore, and "
		       "kernel.kptr_restrict below 2";
	return "its function's code does not decode";
}
