/* Classifies a function's returns, tail calls and jumps to its own entry. */
#include "sites/exits.h"

#include "binary/cfi.h"

/* An indirect jump leaves unless it lands in its own piece or the one that goes with it. */
static void bound_guard(struct guard *guard, const struct function_code *code,
			const struct piece *piece, uint64_t address)
{
	const struct piece *pieces[GUARD_RANGES] = { piece, code->pieces.at };

	EACH (other, code->pieces)
		if (piece->entry && !other->entry)
			pieces[1] = other;
	for (int i = 0; i < GUARD_RANGES; i++) {
		uint64_t start =
			pieces[i]->body.range.start + (pieces[i]->entry || pieces[i]->borrowed);

		guard->inside[i].start = (int32_t)(start - address);
		guard->inside[i].size = pieces[i]->body.range.end - start;
	}
}

/* What going to this address means for the call. */
static enum exit_kind kind_of_reaching(const struct function_code *code, uint64_t address)
{
	const struct piece *piece = code_piece_at(code, address);

	if (!piece || (piece->borrowed && address == piece->body.range.start))
		return EXIT_TAIL_CALL;
	return piece->entry && address == piece->body.range.start ? EXIT_LOOP : EXIT_NONE;
}

bool is_retpoline(const struct object *object, const struct insn *insn)
{
	/* mov %reg, (%rsp); ret */
	const uint8_t *code =
		CALL_PUSHES > 0 && insn->flow == FLOW_CALL
			? object_code(object, (struct range){ insn->to, insn->to + 5 })
			: NULL;

	return code && (code[0] & 0xfb) == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 4 &&
	       code[3] == 0x24 && code[4] == 0xc3;
}

static bool ends_retpoline(const struct function_code *code, const struct insn *insn)
{
	return is_retpoline(code->object,
			    &(struct insn){ .to = insn->address - 4, .flow = FLOW_CALL });
}

static enum exit_kind kind_of(const struct function_code *code, const struct insn *insn)
{
	if (insn->flow == FLOW_RETURN)
		return ends_retpoline(code, insn) ? EXIT_NONE : EXIT_RETURN;
	if (is_retpoline(code->object, insn))
		return cfi_has_frame(code->object, insn->address) ? EXIT_NONE : EXIT_TAIL_CALL;
	if (insn->flow == FLOW_INDIRECT_JUMP)
		return insn->in_switch || cfi_has_frame(code->object, insn->address)
			       ? EXIT_NONE
			       : EXIT_TAIL_CALL;
	return insn_jumps(insn) ? kind_of_reaching(code, insn->to) : EXIT_NONE;
}

struct guard guard_negated(struct guard guard)
{
	if (guard.kind == GUARD_FLAGS)
		guard.mask = ~guard.mask;
	else if (guard.kind)
		guard.kind = guard.kind == GUARD_ZERO ? GUARD_NONZERO : GUARD_ZERO;
	return guard;
}

struct code_exit exit_at(const struct function_code *code, const struct insn *insn)
{
	struct code_exit exit = { insn, kind_of(code, insn), insn->guard, .to = insn->to };

	if (insn->flow == FLOW_CALL)
		exit.to = 0;
	if (insn->flow == FLOW_INDIRECT_JUMP) {
		bound_guard(&exit.guard, code, code_piece_at(code, insn->address), insn->address);
		exit.slot = insn->guard.kind ? 0 : insn->refers;
	}
	return exit;
}

/* The last instruction, if it runs on into the next function as assembly sometimes does. */
static const struct insn *falls_out(const struct function_code *code, const struct body *body)
{
	const struct insn *last = &body->insns.at[body->insns.count - 1];

	if (insn_end(last) != body->range.end)
		return NULL;
	while (last > body->insns.at && last->padding && last->flow == FLOW_NEXT)
		last--;
	if (!last->reached || (last->flow != FLOW_NEXT && last->flow != FLOW_BRANCH) ||
	    last->system_call || cfi_has_frame(code->object, last->address))
		return NULL;
	return last;
}

/* The next function starts after the padding, if there is any. */
static uint64_t past_padding(struct object *object, uint64_t address)
{
	struct insn insn;

	while (function_range(object, address).start != address &&
	       body_peek(object, address, &insn) && insn.padding && insn.flow == FLOW_NEXT)
		address = insn_end(&insn);
	return address;
}

static struct code_exit run_on(const struct function_code *code, const struct body *body,
			       struct code_exit jump)
{
	struct code_exit exit = { jump.insn, kind_of_reaching(code, body->range.end),
				  .runs_on = true };

	if (!exit.kind)
		return jump;
	/* One that can both jump away and run on has two destinations, and so none. */
	if (!jump.kind) {
		exit.guard = guard_negated(jump.guard);
		exit.to = past_padding(code->object, body->range.end);
	}
	return exit;
}

code_exits_t exits_find(const struct function_code *code)
{
	code_exits_t exits = {};

	for (size_t i = 0; code->decoded && i < code->pieces.count; i++) {
		const struct body *body = &code->pieces.at[i].body;
		const struct insn *last = falls_out(code, body);

		EACH (insn, body->insns) {
			struct code_exit exit = insn == last
							? run_on(code, body, exit_at(code, insn))
							: exit_at(code, insn);

			if (exit.kind)
				APPEND(exits, exit);
		}
	}
	return exits;
}
