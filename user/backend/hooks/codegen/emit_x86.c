/* Encodes the instructions of trampolines for x86-64. */
#include "backend/hooks/codegen/emit_x86.h"

#include "backend/hooks/codegen/unwind_table.h"
#include "binary/cfi.h"

enum {
	RED_ZONE = 128,
	JUMP = 0xe9,
	SHORT_JUMP = 0xeb,
	INDIRECT = 0xff, /* and then the middle bits of the next byte say which: */
	INDIRECT_JUMP = 4,
	INDIRECT_PUSH = 6,
};

static void set_word(struct emitter *emitter, size_t at, uint32_t word)
{
	memcpy(emitter->code.at + at, &word, sizeof(word));
}

/* Copies it from its byte `first` on, and has it refer to the same place. */
static void copy(struct emitter *emitter, const struct insn *insn, size_t first)
{
	size_t start = emitter->code.count - first;

	bytes_add(&emitter->code, bytes_of(emitter, insn) + first, insn->length - first);
	if (insn->refers) {
		set_word(emitter, start + insn->refers_at, insn->length - insn->refers_at);
		add_fixup(emitter, start + insn->refers_at, FIX_DISTANCE, insn->refers);
	}
}

/* Another instruction with the operand of an indirect call or jump, less its branch hints. */
static void copy_as(struct emitter *emitter, const struct insn *insn, int operation)
{
	const uint8_t *bytes = bytes_of(emitter, insn);
	size_t opcode = 0;

	for (; bytes[opcode] != INDIRECT; opcode++)
		if (bytes[opcode] != 0x3e && bytes[opcode] != 0xf2)
			ADD_BYTES(&emitter->code, bytes[opcode]);
	size_t operand = emitter->code.count + 1;

	copy(emitter, insn, opcode);
	emitter->code.at[operand] = (emitter->code.at[operand] & 0xc7) | operation << 3;
}

static void have_kept_rcx(struct emitter *emitter, unsigned depth)
{
	unwind_depth(emitter, depth);
	unwind_kept(emitter, DWARF_RCX, depth);
}

/* Only rcx can be tested with no change to the flags. It gets that word of the first page. */
static void borrow_rcx(struct emitter *emitter, unsigned word, unsigned depth)
{
	ADD_BYTES(&emitter->code, 0x51); /* push %rcx */
	have_kept_rcx(emitter, depth + 8);
	ADD_BYTES(&emitter->code, 0x48, 0x8b, 0x0d); /* mov word(%rip), %rcx */
	add_distance_to(emitter, word);
}

static void restore_rcx_and_stack(struct emitter *emitter, unsigned depth)
{
	ADD_BYTES(&emitter->code, 0x59); /* pop %rcx */
	unwind_depth(emitter, depth);
	unwind_kept(emitter, DWARF_RCX, 0);
	move_stack(emitter, (int32_t)depth);
	unwind_depth(emitter, 0);
}

size_t emit_unless_jumped(struct emitter *emitter)
{
	move_stack(emitter, 8 - HOOK_TEST_DEPTH);
	unwind_depth(emitter, HOOK_TEST_DEPTH - 8);
	borrow_rcx(emitter, HOOK_UNJUMPED, HOOK_TEST_DEPTH - 8);
	ADD_BYTES(&emitter->code, 0x66, 0x89, 0xe1); /* mov %sp, %cx */
	ADD_BYTES(&emitter->code, 0x0f, 0xb6, 0x09); /* movzbl (%rcx), %ecx */
	ADD_BYTES(&emitter->code, JUMP_IF_RCX_ZERO, 0);
	size_t test = emitter->code.count;

	restore_rcx_and_stack(emitter, HOOK_TEST_DEPTH - 8);
	return test;
}

void emit_if_jumped(struct emitter *emitter, size_t test)
{
	land_short_jump(emitter, test);
	have_kept_rcx(emitter, HOOK_TEST_DEPTH);
	restore_rcx_and_stack(emitter, HOOK_TEST_DEPTH - 8);
}

size_t emit_compare(struct emitter *emitter, uint32_t function)
{
	ADD_BYTES(&emitter->code, 0x48, 0x39, 0x25); /* cmp %rsp, word(%rip) */
	add_distance_to(emitter, lowest_word(function));
	ADD_BYTES(&emitter->code, 0x76, 0); /* jbe */
	return emitter->code.count;
}

void emit_compare_failed(struct emitter *emitter, size_t comparison)
{
	land_short_jump(emitter, comparison);
	ADD_BYTES(&emitter->code, 0x48, 0x85, 0xe4); /* test %rsp, %rsp */
}

size_t emit_hook(struct emitter *emitter, enum hook_gate gate, uint32_t site,
		 const struct insn *jump)
{
	move_stack(emitter, jump ? -RED_ZONE : -RED_ZONE - 8);
	if (jump) {
		unwind_depth(emitter, RED_ZONE);
		if (jump->stack.reg == DWARF_SP)
			ADD_BYTES(&emitter->code, 0x6a, 0); /* push $0 */
		else
			copy_as(emitter, jump, INDIRECT_PUSH);
	}
	unwind_depth(emitter, RED_ZONE + 8);
	ADD_BYTES(&emitter->code, 0x68); /* push $site */
	add_word(&emitter->code, site);
	unwind_depth(emitter, RED_ZONE + 16);
	borrow_rcx(emitter, gate, RED_ZONE + 16);
	ADD_BYTES(&emitter->code, JUMP_IF_RCX_ZERO, 2); /* past the call, if the gate is closed */
	ADD_BYTES(&emitter->code, INDIRECT, 0xd1);	/* call *%rcx */
	size_t after_call = emitter->code.count;

	restore_rcx_and_stack(emitter, RED_ZONE + 16);
	return after_call;
}

/* The callee returns to the original code, so no return address is ever in a trampoline. */
static void copy_call(struct emitter *emitter, const struct insn *call)
{
	ADD_BYTES(&emitter->code, INDIRECT, 0x35, 0, 0, 0, 0); /* push address(%rip) */
	size_t push = emitter->code.count;

	unwind_depth(emitter, 8);
	if (call->flow == FLOW_CALL)
		aim_at_original(emitter, emit_jump(emitter), call->to);
	else
		copy_as(emitter, call, INDIRECT_JUMP);
	set_word(emitter, push - 4, emitter->code.count - push);
	add_fixup(emitter, emitter->code.count, FIX_ADDRESS, insn_end(call));
	bytes_add(&emitter->code, &(uint64_t){ 0 }, sizeof(uint64_t));
	unwind_depth(emitter, 0);
}

int emit_copy(struct emitter *emitter, const struct insn *insn)
{
	bool call = insn_calls(insn);

	if (call)
		copy_call(emitter, insn);
	else
		copy(emitter, insn, 0);
	return call;
}

size_t emit_skip(struct emitter *emitter, const struct insn *branch)
{
	/* jrcxz has no opposite, so it jumps over the jump. */
	if (branch->guard.kind != GUARD_FLAGS) {
		bytes_add(&emitter->code, bytes_of(emitter, branch), branch->length - 1);
		ADD_BYTES(&emitter->code, 5);
		return emit_jump(emitter);
	}
	uint8_t opcode = bytes_of(emitter, branch)[branch->length - (branch->length < 6 ? 2 : 5)];

	ADD_BYTES(&emitter->code, 0x0f, 0x80 | ((opcode & 15) ^ 1), 0, 0, 0, 0);
	return emitter->code.count - 4;
}

void emit_land(struct emitter *emitter, size_t skip)
{
	aim_at_copy(emitter, skip, emitter->code.count);
}

size_t emit_jump(struct emitter *emitter)
{
	ADD_BYTES(&emitter->code, JUMP, 4, 0, 0, 0);
	return emitter->code.count - 4;
}

void aim_at_copy(struct emitter *emitter, size_t jump, size_t to)
{
	set_word(emitter, jump, to - (jump + 4));
}

void aim_at_original(struct emitter *emitter, size_t jump, uint64_t address)
{
	add_fixup(emitter, jump, FIX_DISTANCE, address);
}

size_t patch_length(const struct patch *patch)
{
	return patch->relay ? 2 : 5;
}

void encode_patch(const struct patch *patch, struct hook_patch *encoded)
{
	encoded->kind = patch->relay ? FIX_NONE : FIX_DISTANCE;
	encoded->after[0] = patch->relay ? SHORT_JUMP : JUMP;
	encoded->after[1] = patch->relay ? patch->relay - (patch->at + 2) : 4;
}
