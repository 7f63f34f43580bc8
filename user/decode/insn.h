/* One machine instruction, with what it takes to decide where probes go. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "site.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_JUMP,
	FLOW_BRANCH,
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_STOP,
};

/* What an x86 instruction does with the status flags. */
enum flags_use {
	FLAGS_NEEDED, /* it may read some, or keep some and change others */
	FLAGS_IGNORED,
	FLAGS_REPLACED,
};

struct insn {
	uint64_t address;
	uint64_t to;	    /* of a direct call, jump or branch */
	uint64_t refers;    /* an address that it computes or loads from, relative to itself */
	struct guard guard; /* when it jumps */
	struct {
		int reg; /* DWARF's number, or 0 */
		int64_t offset;
		unsigned size;
		bool only_writes;
	} stack; /* its access through the stack or frame pointer */
	struct {
		uint64_t addend;
		uint8_t to, from;
		bool adds;
	} sum; /* on arm64, an address is a page plus an addend */
	uint8_t length, flow, flags_use;
	uint8_t refers_at; /* on x86, the place of that distance among its bytes */
	int8_t pushes;	   /* bytes, if it saves or restores the flags */
	bool landing;	   /* an indirect call may have to arrive at such a one */
	bool repeats;	   /* a string instruction, which can take any time */
	bool probeable, emulated;
	bool keeps_stack;  /* leaves the stack pointer and the return address alone */
	bool harmless;	   /* also cannot fault */
	bool keeps_values; /* changes no register but the flags, and no memory */
	bool loads, padding, system_call, in_switch, page;
	bool locks, unlocks; /* a trap between these would make the pair fail for ever */

	/* Set by body_decode(). */
	bool reached, jumped_to;
};

bool insn_decode_x86(const uint8_t *code, size_t size, uint64_t address, struct insn *insn);
bool insn_decode_arm64(const uint8_t *code, size_t size, uint64_t address, struct insn *insn);

#ifdef __x86_64__
#define insn_decode insn_decode_x86
#else
#define insn_decode insn_decode_arm64
#endif

static inline uint64_t insn_end(const struct insn *insn)
{
	return insn->address + insn->length;
}

static inline bool insn_jumps(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH;
}

static inline bool insn_calls(const struct insn *insn)
{
	return insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL;
}

static inline bool insn_falls_through(const struct insn *insn)
{
	return insn->flow <= FLOW_INDIRECT_CALL || insn->flow == FLOW_BRANCH;
}
