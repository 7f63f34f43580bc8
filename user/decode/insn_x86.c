/* Decodes an x86-64 instruction, through Zydis. */
#include "decode/insn.h"

#include <Zydis/Zydis.h>

#include "binary/cfi.h"
#include "support/array.h"

enum {
	CF = 1,
	PF = 2,
	ZF = 4,
	SF = 8,
	OF = 16,
	FLAG_STATES = 32
};

static ZydisRegister widest(ZydisRegister reg)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
}

/* The register's place in pt_regs. */
static uint8_t saved_index(ZydisRegister reg)
{
	static const uint8_t from_rax[] = { 10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0 };

	if (reg < ZYDIS_REGISTER_RAX || reg > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return from_rax[reg - ZYDIS_REGISTER_RAX];
}

/* The low bit of a condition code negates it. */
static uint64_t truth_table(unsigned condition)
{
	uint64_t table = 0;

	for (unsigned flags = 0; flags < FLAG_STATES; flags++) {
		bool less = !(flags & SF) != !(flags & OF);
		bool holds[] = { flags & OF, flags & CF, flags & ZF, flags & (CF | ZF),
				 flags & SF, flags & PF, less,	     less || flags & ZF };

		table |= (uint64_t)(holds[condition / 2] != (condition & 1)) << flags;
	}
	return table;
}

static void read_branch(const ZydisDecodedInstruction *decoded, struct insn *insn)
{
	unsigned row = decoded->opcode >> 4;

	insn->flow = FLOW_BRANCH;
	if (row == (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F ? 8 : 7)) {
		insn->guard.kind = GUARD_FLAGS;
		insn->guard.mask = truth_table(decoded->opcode & 15);
		insn->emulated = true;
	} else if (decoded->mnemonic == ZYDIS_MNEMONIC_JRCXZ ||
		   decoded->mnemonic == ZYDIS_MNEMONIC_JECXZ) {
		insn->guard.kind = GUARD_ZERO;
		insn->guard.base = saved_index(ZYDIS_REGISTER_RCX);
		insn->guard.mask = decoded->address_width == 64 ? UINT64_MAX : UINT32_MAX;
	} else {
		insn->probeable = false;
	}
}

static void read_destination(const ZydisDecodedOperand *operand, struct insn *insn)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		insn->guard.kind = GUARD_REGISTER;
		insn->guard.base = saved_index(operand->reg.value);
	} else if (operand->mem.base != ZYDIS_REGISTER_RIP) {
		insn->guard = (struct guard){ .kind = GUARD_MEMORY,
					      .base = saved_index(operand->mem.base),
					      .index = saved_index(operand->mem.index),
					      .scale = operand->mem.scale,
					      .displacement = (int32_t)operand->mem.disp.value };
	}
}

static void read_flow(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *first,
		      struct insn *insn)
{
	bool call = decoded->meta.category == ZYDIS_CATEGORY_CALL;

	if (decoded->raw.imm[0].is_relative)
		insn->to = insn_end(insn) + decoded->raw.imm[0].value.s;
	if (call || decoded->mnemonic == ZYDIS_MNEMONIC_JMP) {
		insn->emulated = decoded->raw.imm[0].is_relative;
		if (insn->emulated) {
			insn->flow = call ? FLOW_CALL : FLOW_JUMP;
		} else {
			insn->flow = call ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
			insn->in_switch = decoded->attributes & ZYDIS_ATTRIB_HAS_NOTRACK;
			read_destination(first, insn);
		}
	} else if (decoded->raw.imm[0].is_relative) {
		read_branch(decoded, insn);
	} else if (decoded->meta.category == ZYDIS_CATEGORY_RET) {
		insn->flow = FLOW_RETURN;
	} else if (decoded->mnemonic == ZYDIS_MNEMONIC_UD2 ||
		   decoded->mnemonic == ZYDIS_MNEMONIC_HLT ||
		   decoded->mnemonic == ZYDIS_MNEMONIC_INT3) {
		insn->flow = FLOW_STOP;
		insn->padding = decoded->mnemonic == ZYDIS_MNEMONIC_INT3;
		insn->probeable = false;
	}
}

static void read_operand(const ZydisDecodedOperand *operand, struct insn *insn)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
	    widest(operand->reg.value) == ZYDIS_REGISTER_RSP)
		insn->keeps_stack = insn->harmless = false;
	if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && !insn->pushes &&
	    (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	     ZydisRegisterGetClass(widest(operand->reg.value)) == ZYDIS_REGCLASS_GPR64))
		insn->keeps_values = false;
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || insn->padding)
		return;
	insn->loads |= operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN;
	insn->harmless &= !insn->loads;
	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		insn->refers = insn_end(insn) + operand->mem.disp.value;
	/* A push writes below the stack pointer, and a pop reads at it. */
	if ((operand->mem.base == ZYDIS_REGISTER_RSP || operand->mem.base == ZYDIS_REGISTER_RBP) &&
	    (operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN ||
	     operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)) {
		insn->stack.reg = operand->mem.base == ZYDIS_REGISTER_RSP ? DWARF_SP : DWARF_FP;
		insn->stack.offset = operand->mem.disp.value;
		insn->stack.size = insn->loads ? operand->size / 8 : 1;
		insn->stack.only_writes =
			insn->loads && !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ);
	}
}

/* The kernel refuses these, and silently if the file is not mapped yet. */
static bool has_bad_prefix(const ZydisDecodedInstruction *decoded)
{
	for (int i = 0; i < decoded->raw.prefix_count; i++) {
		uint8_t prefix = decoded->raw.prefixes[i].value;

		if ((prefix & 0xe7) == 0x26 || prefix == 0xf0 ||
		    (prefix == 0x66 && decoded->raw.imm[0].is_relative))
			return true;
	}
	return false;
}

static bool repeats(const ZydisDecodedInstruction *decoded)
{
	return decoded->attributes &
	       (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

/* The kernel runs a probed instruction elsewhere, under the trap flag, or else emulates it. */
static bool is_run_wrongly(const ZydisDecodedInstruction *decoded)
{
	if (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F)
		/* These leave the CPU for a hypervisor or the kernel, or end a transaction. */
		return decoded->opcode <= 0x09 || decoded->opcode >> 3 == 0x30 >> 3 ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_CPUID;
	if (decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
		return false;
	switch (decoded->opcode) {
	case 0x8e: /* a move to %ss holds the step's trap back */
	case 0x9c: /* pushf saves the trap flag, */
	case 0x9d: /* and popf and iret replace it */
	case 0xcf:
	case 0xfa: /* cli and sti are refused */
	case 0xfb:
		return true;
	case 0x90: /* xchg %rax, %r8 is skipped as a nop */
		return decoded->raw.rex.B;
	default: /* each round of a repeat comes back to the breakpoint */
		return repeats(decoded) || decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	}
}

/* Kernels have taken VEX opcodes for branches, and made long nops calls that spoil the red zone. */
static bool is_probeable(const ZydisDecodedInstruction *decoded)
{
	return !has_bad_prefix(decoded) && !is_run_wrongly(decoded) &&
	       decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	       decoded->meta.category != ZYDIS_CATEGORY_SYSCALL &&
	       decoded->meta.category != ZYDIS_CATEGORY_INTERRUPT &&
	       decoded->meta.category != ZYDIS_CATEGORY_IO &&
	       decoded->meta.category != ZYDIS_CATEGORY_IOSTRINGOP &&
	       decoded->meta.isa_ext != ZYDIS_ISA_EXT_RTM &&
	       !(decoded->mnemonic == ZYDIS_MNEMONIC_NOP && decoded->opcode != 0x90);
}

static bool never_faults(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_BINARY:
		return decoded->mnemonic != ZYDIS_MNEMONIC_DIV &&
		       decoded->mnemonic != ZYDIS_MNEMONIC_IDIV;
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
		return true;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
	}
}

static enum flags_use flags_use_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_XOR:
		return FLAGS_REPLACED;
	default:
		return decoded->attributes & ZYDIS_ATTRIB_CPUFLAG_ACCESS ? FLAGS_NEEDED
									 : FLAGS_IGNORED;
	}
}

bool insn_decode_x86(const uint8_t *code, size_t size, uint64_t address, struct insn *insn)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &decoded, operands)))
		return false;
	*insn = (struct insn){
		.address = address,
		.length = decoded.length,
		.flags_use = flags_use_of(&decoded),
		.probeable = is_probeable(&decoded),
		.pushes = decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFQ  ? CALL_PUSHES
			  : decoded.mnemonic == ZYDIS_MNEMONIC_POPFQ ? -CALL_PUSHES
								     : 0,
		.refers_at = decoded.raw.disp.offset,
		.landing = decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64,
		.repeats = repeats(&decoded),
		.keeps_stack = true,
		.keeps_values = true,
		.harmless = never_faults(&decoded),
		.padding = decoded.mnemonic == ZYDIS_MNEMONIC_NOP,
		.system_call = decoded.meta.category == ZYDIS_CATEGORY_SYSCALL ||
			       decoded.mnemonic == ZYDIS_MNEMONIC_INT,
	};
	if (decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT)
		insn->emulated = insn->padding || ((decoded.opcode & 0xf8) == 0x50 &&
						   (decoded.length == 1 || code[0] == 0x41));
	read_flow(&decoded, operands, insn);
	for (int i = 0; i < decoded.operand_count; i++)
		read_operand(&operands[i], insn);
	return true;
}
