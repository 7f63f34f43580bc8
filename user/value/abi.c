/* The calling conventions: System V's for x86-64, AAPCS64, and Go's own. */
#include <sys/param.h>

#include "binary/cfi.h"
#include "value/signature.h"

#define FLOATING "it is in a floating-point register, which funcstat cannot read"
#define UNKNOWN_TYPE "the function has a parameter or a result whose type is not fully described"

#ifdef __x86_64__
const int argument_registers[] = { 5, 4, 1, 2, 8, 9 };
static const int result_registers[] = { 0, 1 }, go_registers[] = { 0, 3, 2, 5, 4, 8, 9, 10, 11 };
enum {
	GO_FLOATS = 15
};
#else
const int argument_registers[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
static const int result_registers[] = { 0, 1 },
		 go_registers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
enum {
	GO_FLOATS = 16,
	RESULT_ADDRESS = 8
};
#endif
const unsigned argument_register_count = ARRAY_SIZE(argument_registers);

enum {
	WORD = 8,
	FLOATS = 8,
	UNDECLARED = 16
};

bool register_carries_arguments(int reg)
{
	for (unsigned i = 0; i < argument_register_count; i++)
		if (argument_registers[i] == reg)
			return true;
	return false;
}

/* What is left for the next value. */
struct allocator {
	const int *registers;
	unsigned count, used, floats;
	uint64_t stack_start, stack;
	bool lost; /* nothing is known of what follows */
};

static void take_register(struct allocator *allocator, struct parameter *parameter, uint64_t offset,
			  uint64_t size)
{
	APPEND(parameter->parts, { offset, size, .base = allocator->registers[allocator->used++] });
}

static void take_stack(struct allocator *allocator, struct parameter *parameter, uint64_t size,
		       uint64_t alignment)
{
	allocator->stack = roundup(allocator->stack, alignment);
	APPEND(parameter->parts,
	       { 0, size, true, DWARF_SP, (int64_t)(allocator->stack_start + allocator->stack) });
	allocator->stack += size;
}

static void take_address(struct allocator *allocator, struct parameter *parameter)
{
	parameter->indirect = true;
	if (allocator->used < allocator->count)
		take_register(allocator, parameter, 0, WORD);
	else
		take_stack(allocator, parameter, WORD, WORD);
}

#ifdef __x86_64__
/* Returns false if it goes in memory. */
static bool take_registers(struct allocator *allocator, struct parameter *parameter,
			   const leaves_t *leaves)
{
	bool integer[2] = {}, floating[2] = {};

	if (parameter->type->size > 2 * WORD)
		return false;
	EACH (leaf, *leaves) {
		if (!leaf->size || leaf->offset % leaf->size ||
		    leaf->offset + leaf->size > 2 * WORD ||
		    (leaf->kind == TYPE_FLOAT && leaf->size > WORD))
			return false;
		for (uint64_t at = leaf->offset; at < leaf->offset + leaf->size; at += WORD)
			(leaf->kind == TYPE_FLOAT ? floating : integer)[at / WORD] = true;
	}
	unsigned floats = (floating[0] && !integer[0]) + (floating[1] && !integer[1]);

	if (allocator->used + integer[0] + integer[1] > allocator->count ||
	    floats > allocator->floats)
		return false;
	allocator->floats -= floats;
	for (int i = 0; i < 2; i++)
		if (integer[i])
			take_register(allocator, parameter, i * WORD, WORD);
	return true;
}

static void place_c(struct allocator *allocator, struct parameter *parameter,
		    const leaves_t *leaves)
{
	if (parameter->type->by_reference)
		take_address(allocator, parameter);
	else if (!take_registers(allocator, parameter, leaves))
		take_stack(allocator, parameter, parameter->type->size,
			   MAX(type_alignment(parameter->type), WORD));
}

static void place_c_result(struct allocator *allocator, struct parameter *result,
			   const leaves_t *leaves)
{
	struct allocator own = { result_registers, ARRAY_SIZE(result_registers), .floats = 2 };
	bool x87 = leaves->count == 1 && leaves->at[0].kind == TYPE_FLOAT;

	if (result->type->by_reference || (!x87 && !take_registers(&own, result, leaves)))
		take_address(allocator, result);
}
#else
/* How many registers it takes, if it is up to four floating-point numbers of one size. */
static unsigned count_floats(const struct type *type, const leaves_t *leaves)
{
	EACH (leaf, *leaves)
		if (leaf->kind != TYPE_FLOAT || !leaf->size || leaf->size != leaves->at[0].size)
			return 0;
	uint64_t count = leaves->count && !type->by_reference ? type->size / leaves->at[0].size : 0;

	return count <= 4 ? count : 0;
}

static void place_c(struct allocator *allocator, struct parameter *parameter,
		    const leaves_t *leaves)
{
	struct type *type = parameter->type;
	unsigned floats = count_floats(type, leaves), words = howmany(type->size, WORD);
	uint64_t alignment = type_alignment(type) > WORD ? 2 * WORD : WORD;

	if (floats && floats <= allocator->floats) {
		allocator->floats -= floats;
	} else if (floats) {
		allocator->floats = 0;
		take_stack(allocator, parameter, type->size, alignment);
	} else if (type->by_reference || words > 2) {
		take_address(allocator, parameter);
	} else if ((allocator->used = roundup(allocator->used, alignment / WORD)) + words <=
		   allocator->count) {
		for (unsigned i = 0; i < words; i++)
			take_register(allocator, parameter, i * WORD, WORD);
	} else {
		allocator->used = allocator->count;
		take_stack(allocator, parameter, type->size, alignment);
	}
}

static void place_c_result(__attribute__((unused)) struct allocator *allocator,
			   struct parameter *result, const leaves_t *leaves)
{
	struct allocator own = { result_registers, ARRAY_SIZE(result_registers), .floats = 4 };

	place_c(&own, result, leaves);
	if (result->indirect)
		result->parts.at[0].base = RESULT_ADDRESS;
}
#endif

/* Each scalar has a register of its own, or else all of the value is on the stack. */
static void place_go(struct allocator *allocator, struct parameter *parameter,
		     const leaves_t *leaves)
{
	unsigned floats = 0;
	bool arrays = false;

	EACH (leaf, *leaves) {
		floats += leaf->kind == TYPE_FLOAT;
		arrays |= leaf->in_array;
	}
	if (arrays || floats > allocator->floats ||
	    allocator->used + leaves->count - floats > allocator->count) {
		take_stack(allocator, parameter, parameter->type->size,
			   type_alignment(parameter->type));
		return;
	}
	allocator->floats -= floats;
	EACH (leaf, *leaves)
		if (leaf->kind != TYPE_FLOAT)
			take_register(allocator, parameter, leaf->offset, leaf->size);
}

static void place(struct allocator *allocator, struct parameter *parameter,
		  void (*by)(struct allocator *, struct parameter *, const leaves_t *))
{
	leaves_t leaves = type_leaves(parameter->type);
	/* What so large a one holds makes no difference. */
	bool large = parameter->type->kind == TYPE_RECORD && !parameter->type->incomplete &&
		     parameter->type->size > 8 * WORD;

	EACH (leaf, leaves)
		allocator->lost |= leaf->kind == TYPE_OTHER && !large;
	parameter->is_unplaced = allocator->lost;
	parameter->problem = allocator->lost ? UNKNOWN_TYPE : FLOATING;
	if (!allocator->lost)
		by(allocator, parameter, &leaves);
	free(leaves.at);
}

void signature_place(struct signature *signature, enum convention convention)
{
	bool go = convention == CONVENTION_GO, gives = signature->result.type->kind != TYPE_VOID;
	const struct allocator empty =
		go ? (struct allocator){ go_registers, ARRAY_SIZE(go_registers), 0, GO_FLOATS,
					 WORD }
		   : (struct allocator){ argument_registers, argument_register_count, 0, FLOATS,
					 CALL_PUSHES };
	struct allocator allocator = empty;

	if (gives && !go)
		place(&allocator, &signature->result, place_c_result);
	EACH (parameter, signature->parameters)
		place(&allocator, parameter, go ? place_go : place_c);
	signature->declared = signature->parameters.count;
	signature->on_stack = allocator.stack || allocator.lost;
	signature->words = allocator.used;
	if (gives && go) {
		struct allocator results = empty;

		results.stack = roundup(allocator.stack, WORD);
		results.lost = allocator.lost;
		place(&results, &signature->result, place_go);
	}
	while (signature->variadic && signature->parameters.count < UNDECLARED)
		place(&allocator,
		      APPEND(signature->parameters,
			     { .type = type_integer(signature->result.type->pool, WORD, true) }),
		      go ? place_go : place_c);
}
