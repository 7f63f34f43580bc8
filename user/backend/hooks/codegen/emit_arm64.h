/* What the encoders for arm64 share. */
#pragma once

#include "backend/hooks/codegen/emit.h"

#define ADRP 0x90000000U

/* From that word of the first page. */
static inline void load_x17(bytes_t *code, unsigned word)
{
	uint32_t pages = -(code->count >> 12);

	add_word(code, ADRP | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | 17);
	add_word(code, 0xf9400231 | word << 10); /* ldr x17, [x17, word * 8] */
}
