/* What the encoders for x86-64 share. */
#pragma once

#include "backend/hooks/codegen/emit.h"

enum {
	DWARF_RAX,
	DWARF_RDX,
	DWARF_RCX,
	JUMP_IF_RCX_ZERO = 0xe3,
};

/* lea, as it leaves the flags alone. */
static inline void move_stack(struct emitter *emitter, int32_t change)
{
	ADD_BYTES(&emitter->code, 0x48, 0x8d, 0xa4, 0x24);
	add_word(&emitter->code, change);
}

/* Ends an instruction that refers to that word of the first page. */
static inline void add_distance_to(struct emitter *emitter, unsigned word)
{
	add_word(&emitter->code, word * sizeof(uint64_t) - (emitter->code.count + 4));
}

static inline void land_short_jump(struct emitter *emitter, size_t end)
{
	emitter->code.at[end - 1] = emitter->code.count - end;
}
