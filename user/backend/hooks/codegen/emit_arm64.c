/* Encodes the instructions of trampolines for arm64. */
#include "backend/hooks/codegen/emit_arm64.h"

#include "backend/hooks/codegen/unwind_table.h"
#include "binary/cfi.h"

#define BRANCH 0x14000000U

enum {
	LINK_REGISTER = 30,
	ZERO_REGISTER = 31,
	FRAME = 32
};

static uint32_t word_of(const struct emitter *emitter, const struct insn *insn)
{
	uint32_t word;

	memcpy(&word, bytes_of(emitter, insn), sizeof(word));
	return word;
}

static uint32_t *word_at(const struct emitter *emitter, size_t at)
{
	return (uint32_t *)(emitter->code.at + at);
}

static void end_test(struct emitter *emitter)
{
	add_word(&emitter->code,
		 0xa8c047f0 | HOOK_TEST_DEPTH / 8 << 15); /* ldp x16, x17, [sp], depth */
	unwind_depth(emitter, 0);
}

size_t emit_unless_jumped(struct emitter *emitter)
{
	bytes_t *code = &emitter->code;

	/* stp x16, x17, [sp, -depth]! */
	add_word(code, 0xa98047f0 | (128 - HOOK_TEST_DEPTH / 8) << 15);
	unwind_depth(emitter, HOOK_TEST_DEPTH);
	load_x17(code, HOOK_UNJUMPED);
	add_word(code, 0x910003f0); /* mov x16, sp */
	add_word(code, 0xb3403e11); /* bfxil x17, x16, 0, 16 */
	add_word(code, 0x39400230); /* ldrb w16, [x17] */
	size_t test = code->count;

	add_word(code, 0x34000010); /* cbz w16 */
	end_test(emitter);
	return test;
}

/* ranges_flags_are_dead() allows none. */
size_t emit_compare(__attribute__((unused)) struct emitter *emitter,
		    __attribute__((unused)) uint32_t function)
{
	abort();
}

void emit_compare_failed(__attribute__((unused)) struct emitter *emitter,
			 __attribute__((unused)) size_t comparison)
{
	abort();
}

void emit_if_jumped(struct emitter *emitter, size_t test)
{
	emit_land(emitter, test);
	unwind_depth(emitter, HOOK_TEST_DEPTH);
	end_test(emitter);
}

/* It has the same instructions at every site, as their number is calibrated only once. */
size_t emit_hook(struct emitter *emitter, enum hook_gate gate, uint32_t site,
		 const struct insn *jump)
{
	bytes_t *code = &emitter->code;

	add_word(code, 0xa9be7bf0); /* stp x16, x30, [sp, -32]! */
	unwind_depth(emitter, FRAME);
	unwind_kept(emitter, DWARF_RETURN, FRAME - 8);
	add_word(code, 0xa90147e0 | (jump ? jump->guard.base
					  : ZERO_REGISTER)); /* stp xN, x17, [sp, 16] */
	add_word(code, 0x52800010 | (site & 0xffff) << 5);   /* movz w16, */
	add_word(code, 0x72a00010 | site >> 16 << 5);	     /* movk w16, lsl 16 */
	load_x17(code, gate);
	add_word(code, 0xb4000051); /* cbz x17, past the call */
	add_word(code, 0xd63f0220); /* blr x17 */
	size_t after_call = code->count;

	add_word(code, 0xf9400ff1); /* ldr x17, [sp, 24] */
	add_word(code, 0xa8c27bf0); /* ldp x16, x30, [sp], 32 */
	unwind_depth(emitter, 0);
	unwind_kept(emitter, DWARF_RETURN, 0);
	return after_call;
}

static void load_page(struct emitter *emitter, uint32_t to, uint64_t address)
{
	add_fixup(emitter, emitter->code.count, FIX_PAGE, address);
	add_word(&emitter->code, ADRP | to);
}

static void add_offset(struct emitter *emitter, uint32_t to, uint64_t address)
{
	add_word(&emitter->code, 0x91000000 | (address & 0xfff) << 10 | to << 5 | to); /* add */
}

/* The callee returns to the original code, so no return address is ever in a trampoline. */
static void copy_call(struct emitter *emitter, const struct insn *call)
{
	load_page(emitter, LINK_REGISTER, insn_end(call));
	add_offset(emitter, LINK_REGISTER, insn_end(call));
	if (call->flow == FLOW_CALL)
		aim_at_original(emitter, emit_jump(emitter), call->to);
	else /* br, which from a page without BTI may land wherever blr may */
		add_word(&emitter->code, 0xd61f0000 | call->guard.base << 5);
}

int emit_copy(struct emitter *emitter, const struct insn *insn)
{
	uint32_t word = word_of(emitter, insn), to = word & 31;

	if (insn_calls(insn)) {
		copy_call(emitter, insn);
		return 2;
	}
	if ((word & 0x1f000000) != 0x10000000) { /* adr, adrp */
		add_word(&emitter->code, word);
		return 0;
	}
	load_page(emitter, to, insn->refers);
	if (insn->page || to == ZERO_REGISTER)
		return 0;
	add_offset(emitter, to, insn->refers);
	return 1;
}

static bool tests_bit(uint32_t word)
{
	return (word & 0x7e000000) == 0x36000000;
}

size_t emit_skip(struct emitter *emitter, const struct insn *branch)
{
	uint32_t word = word_of(emitter, branch) &
			~(tests_bit(word_of(emitter, branch)) ? 0x7ffe0U : 0xffffe0U);
	bool by_flags = branch->guard.kind == GUARD_FLAGS;

	/* "Always" has no opposite. This is cbnz xzr. */
	if (by_flags && (word & 14) == 14)
		word = 0xb500001f;
	else
		word ^= by_flags ? 1 : 1 << 24;
	add_word(&emitter->code, word);
	return emitter->code.count - 4;
}

void emit_land(struct emitter *emitter, size_t skip)
{
	*word_at(emitter, skip) |= (emitter->code.count - skip) / 4 << 5;
}

size_t emit_jump(struct emitter *emitter)
{
	add_word(&emitter->code, BRANCH);
	return emitter->code.count - 4;
}

void aim_at_copy(struct emitter *emitter, size_t jump, size_t to)
{
	*word_at(emitter, jump) |= (to - jump) >> 2 & 0x3ffffff;
}

void aim_at_original(struct emitter *emitter, size_t jump, uint64_t address)
{
	add_fixup(emitter, jump, FIX_BRANCH, address);
}

size_t patch_length(__attribute__((unused)) const struct patch *patch)
{
	return 4;
}

void encode_patch(__attribute__((unused)) const struct patch *patch, struct hook_patch *encoded)
{
	encoded->kind = FIX_BRANCH;
	memcpy(encoded->after, &(uint32_t){ BRANCH }, 4);
}
