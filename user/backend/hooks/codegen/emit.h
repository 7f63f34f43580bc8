/* The pieces of machine code that trampolines are made of. */
#pragma once

#include "backend/hooks/codegen/patcher.h"
#include "hooks.h"
#include "process/symbolizer.h"

typedef ARRAY(uint8_t) bytes_t;

/* The words of the first page that have the lowest stack pointers at which calls have jumped. */
enum {
	FIRST_LOWEST = 8,
	LOWEST_WORDS = 500
};

/* Functions can share one, and their calls then only pass the comparison less often. */
static inline unsigned lowest_word(uint32_t function)
{
	return FIRST_LOWEST + function % LOWEST_WORDS;
}

struct emitter {
	const struct patched_object *patched;
	bytes_t code;
	ARRAY(struct hook_fixup) fixups;
	bytes_t rules;	  /* of the unwind table */
	size_t rules_end; /* the place in the code up to which they hold */
	ARRAY(struct hook_fixup) rule_fixups;
	detours_t detours; /* the same for funcstat's own samples. The last only ends the code */
};

static inline void bytes_add(bytes_t *bytes, const void *more, size_t size)
{
	for (size_t i = 0; i < size; i++)
		APPEND(*bytes, ((const uint8_t *)more)[i]);
}

#define ADD_BYTES(bytes, ...)                                                                      \
	bytes_add(bytes, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static inline void add_word(bytes_t *bytes, uint32_t word)
{
	bytes_add(bytes, &word, sizeof(word));
}

static inline void add_fixup(struct emitter *emitter, size_t at, enum hook_fix kind, uint64_t to)
{
	APPEND(emitter->fixups, { at, kind, (int64_t)(to - emitter->patched->range.start) });
}

static inline const uint8_t *bytes_of(const struct emitter *emitter, const struct insn *insn)
{
	return object_code(emitter->patched->object,
			   (struct range){ insn->address, insn_end(insn) });
}

/*
 * Calls the runtime, and gives the place that it returns to. If `jump` is given, the runtime is
 * told where that indirect one will go.
 */
size_t emit_hook(struct emitter *emitter, enum hook_gate gate, uint32_t site,
		 const struct insn *jump);
/*
 * The first tests whether a measured call has jumped at this stack pointer, and goes on if none
 * has. Otherwise it leads to the second. Both leave all registers and flags as they were.
 */
size_t emit_unless_jumped(struct emitter *emitter);
void emit_if_jumped(struct emitter *emitter, size_t test);
/*
 * The first goes on if no measured call has jumped to that function so deep in the stack, and
 * otherwise leads to the second. Both leave the flags as freeing a stack frame does.
 */
size_t emit_compare(struct emitter *emitter, uint32_t function);
void emit_compare_failed(struct emitter *emitter, size_t comparison);
/* Anything but a direct jump. Returns the number of instructions that it has added to the one. */
int emit_copy(struct emitter *emitter, const struct insn *insn);
/* A jump that is made unless the branch would be. emit_land() gives it its destination. */
size_t emit_skip(struct emitter *emitter, const struct insn *branch);
void emit_land(struct emitter *emitter, size_t skip);
/* A jump, which one of the next two then aims: into the trampolines, or into the object. */
size_t emit_jump(struct emitter *emitter);
void aim_at_copy(struct emitter *emitter, size_t jump, size_t to);
void aim_at_original(struct emitter *emitter, size_t jump, uint64_t address);

size_t patch_length(const struct patch *patch);
/* Fills in the new bytes and their kind. */
void encode_patch(const struct patch *patch, struct hook_patch *encoded);
