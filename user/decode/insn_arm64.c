/* A64 is regular enough that the few classes that matter here are told apart by masks. */
#include "decode/insn.h"

#include <string.h>

enum {
	V = 1,
	C = 2,
	Z = 4,
	N = 8,
	FLAG_STATES = 16,
	ZERO_REGISTER = 31
};

static bool is(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

static uint32_t field(uint32_t word, int low, int bits)
{
	return word >> low & ((1U << bits) - 1);
}

static int64_t signed_field(uint32_t word, int low, int bits)
{
	return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

/* The low bit of a condition code negates it, except in "always". */
static uint64_t truth_table(unsigned condition)
{
	uint64_t table = 0;

	for (unsigned flags = 0; flags < FLAG_STATES; flags++) {
		bool at_least = !(flags & N) == !(flags & V);
		bool holds[] = { flags & Z,
				 flags & C,
				 flags & N,
				 flags & V,
				 (flags & (C | Z)) == C,
				 at_least,
				 at_least && !(flags & Z) };

		table |= (uint64_t)(condition >= 14 || holds[condition / 2] != (condition & 1))
			 << flags;
	}
	return table;
}

static void test_register(uint32_t word, uint64_t mask, struct insn *insn)
{
	insn->guard.kind = field(word, 24, 1) ? GUARD_NONZERO : GUARD_ZERO;
	insn->guard.base = field(word, 0, 5) == ZERO_REGISTER ? NO_REGISTER : field(word, 0, 5);
	insn->guard.mask = mask;
}

static bool read_direct_branch(uint32_t word, struct insn *insn)
{
	int64_t distance = signed_field(word, 5, 19);
	enum flow flow = FLOW_BRANCH;

	if (is(word, 0x7c000000, 0x14000000)) { /* b, bl */
		flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		distance = signed_field(word, 0, 26);
	} else if (is(word, 0xff000000, 0x54000000)) { /* b.cond, bc.cond */
		insn->guard.kind = GUARD_FLAGS;
		insn->guard.mask = truth_table(field(word, 0, 4));
		insn->probeable = !field(word, 4, 1);
	} else if (is(word, 0x7e000000, 0x34000000)) { /* cbz, cbnz */
		test_register(word, word >> 31 ? UINT64_MAX : UINT32_MAX, insn);
	} else if (is(word, 0x7e000000, 0x36000000)) { /* tbz, tbnz */
		test_register(word, 1ULL << (field(word, 31, 1) << 5 | field(word, 19, 5)), insn);
		distance = signed_field(word, 5, 14);
	} else if (is(word, 0x7e000000, 0x74000000)) { /* cb<cc>, which kernels step as no branch */
		distance = signed_field(word, 5, 9);
		insn->probeable = false;
	} else {
		return false;
	}
	insn->flow = flow;
	insn->to = insn->address + distance * 4;
	insn->emulated = true;
	return true;
}

/* br, blr and ret. The kernel cannot probe the forms that authenticate the address. */
static void read_register_branch(uint32_t word, struct insn *insn)
{
	static const enum flow flows[] = { FLOW_INDIRECT_JUMP, FLOW_INDIRECT_CALL, FLOW_RETURN,
					   FLOW_STOP };

	insn->flow = flows[field(word, 21, 2)];
	insn->emulated = insn->probeable = is(word, 0xff9ffc1f, 0xd61f0000);
	if (insn->flow != FLOW_RETURN) {
		insn->guard.kind = GUARD_REGISTER;
		insn->guard.base = field(word, 5, 5);
	}
}

static void read_system(uint32_t word, struct insn *insn)
{
	bool pointer_authentication =
		is(word, 0xffffff1f, 0xd503231f) || is(word, 0xffffff3f, 0xd503211f);
	bool landing_pad = is(word, 0xffffff3f, 0xd503241f);
	/* The kernel refuses to step the read of some others, and emulates that of many. */
	bool reads_thread_pointer = is(word, 0xffffffe0, 0xd53bd040);

	/* A nop is passed over, as kernels differ in whether they step it. */
	insn->padding = word == 0xd503201f;
	insn->keeps_stack = insn->padding || is(word, 0xfff00000, 0xd5300000); /* mrs */
	insn->landing = landing_pad || is(word, 0xffffffbf, 0xd503233f); /* paciasp, pacibsp */
	insn->keeps_values = insn->padding || insn->landing;
	insn->probeable = pointer_authentication || landing_pad || reads_thread_pointer;
}

static void read_address(uint32_t word, struct insn *insn)
{
	int64_t offset = signed_field(word, 5, 19) * 4;

	if (is(word, 0x1f000000, 0x10000000)) { /* adr, adrp */
		offset += field(word, 29, 2);
		insn->page = word >> 31;
		insn->refers = insn->page ? (insn->address & ~0xfffULL) + offset * 4096
					  : insn->address + offset;
		insn->emulated = true;
	} else if (is(word, 0x3b000000, 0x18000000)) { /* a load of a literal */
		insn->refers = insn->address + offset;
		insn->loads = true;
		insn->probeable = false;
		insn->keeps_stack = field(word, 0, 5) != 30;
	} else if (is(word, 0xffc00000, 0x91000000)) { /* add, with an immediate */
		insn->sum.adds = true;
		insn->sum.addend = field(word, 10, 12);
		insn->sum.from = field(word, 5, 5);
	}
	insn->sum.to = field(word, 0, 5);
}

bool insn_decode_arm64(const uint8_t *code, size_t size, uint64_t address, struct insn *insn)
{
	uint32_t word;

	if (size < sizeof(word) || address % sizeof(word))
		return false;
	memcpy(&word, code, sizeof(word));
	*insn = (struct insn){ .address = address, .length = sizeof(word), .probeable = true };
	if (read_direct_branch(word, insn))
		return true;
	if (is(word, 0xfe000000, 0xd6000000)) {
		read_register_branch(word, insn);
	} else if (is(word, 0xff000000, 0xd4000000) || word >> 16 == 0) { /* svc, brk, udf */
		insn->system_call = is(word, 0xffe0001f, 0xd4000001);
		insn->flow = insn->system_call ? FLOW_NEXT : FLOW_STOP;
		insn->padding = !word;
		insn->probeable = false;
	} else if (is(word, 0xffc00000, 0xd5000000)) {
		read_system(word, insn);
	} else if (is(word, 0x3f000000, 0x08000000)) { /* exclusive and ordered accesses */
		bool exclusive = !field(word, 23, 1) && (word >> 31 || !field(word, 21, 1));

		insn->locks = exclusive && field(word, 22, 1);
		insn->unlocks = exclusive && !insn->locks;
		insn->keeps_stack = !exclusive;
		insn->probeable = false;
	} else if (is(word, 0x3b200c00, 0x19000400)) { /* cpy and set, which can start over */
		insn->repeats = insn->keeps_stack = true;
		insn->probeable = false;
	} else if (is(word, 0xffc0001f, 0x5500001f)) { /* retaasppc, retabsppc */
		insn->flow = FLOW_RETURN;
		insn->probeable = false;
	} else if (is(word, 0xffffc01f, 0xdac1801e) || is(word, 0xffc0001f, 0xf380001f)) {
		/* They sign or check the return address with their own address. */
		insn->probeable = false;
	} else {
		read_address(word, insn);
	}
	return true;
}
