/*
 * The unwind table of trampolines. It has each look like a frame that the original instruction has
 * called, so an unwinder goes on by the object's own table and finds its handlers.
 */
#pragma once

#include "backend/hooks/codegen/emit.h"

/* From here on, the program is about to run the instruction at that address. */
void unwind_origin(struct emitter *emitter, uint64_t address);
/* From here on, the stack pointer is so far below the program's. */
void unwind_depth(struct emitter *emitter, unsigned bytes);
/* A register's value is that far below the program's stack pointer, or with 0 in it again. */
void unwind_kept(struct emitter *emitter, unsigned dwarf, unsigned depth);
/* Puts the table after the code, and gives its place. */
size_t unwind_finish(struct emitter *emitter);
