/* What an object's unwind tables say about its code. Stripped objects have them too. */
#pragma once

#include "binary/object.h"

/* DWARF's numbers for the registers. */
#ifdef __x86_64__
enum {
	DWARF_FP = 6,
	DWARF_SP = 7,
	DWARF_RETURN = 16,
	CALL_PUSHES = 8
};
#else
enum {
	DWARF_FP = 29,
	DWARF_SP = 31,
	DWARF_RETURN = 30,
	CALL_PUSHES = 0
};
#endif

/* The caller's stack pointer is this register plus this offset. */
struct frame_base {
	int reg;
	int64_t offset;
};

bool cfi_base_at(struct object *object, uint64_t address, struct frame_base *base);

/* Whether the function is known to have something on the stack here. */
bool cfi_has_frame(struct object *object, uint64_t address);

/* The function around an address, by its symbol or its unwind entry. Empty if there is none. */
struct range function_range(struct object *object, uint64_t address);

/*
 * The function around an address, or NULL. One that only the unwind tables know gets a name such
 * as "libz+0x4a20", and lives as long as the object.
 */
const struct symbol *function_at(struct object *object, uint64_t address);
