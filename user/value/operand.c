/* Emits the operations that load a value, its members and its elements. */
#include "value/operand.h"

#include <sys/param.h>

#include "binary/cfi.h"

uint8_t operation_add(struct compiler *compiler, const struct term *term,
		      struct operation operation)
{
	struct formula *formula = compiler->formula;
	uint8_t phase =
		MAX(formula->operations[operation.a].phase, formula->operations[operation.b].phase);

	if (formula->count == SLOTS) {
		mistake_make(&compiler->mistake, term->at,
			     "the expressions take more than %d operations in all", SLOTS - 1);
		return 0;
	}
	operation.phase = MAX(operation.phase, phase);
	formula->operations[formula->count] = operation;
	return formula->count++;
}

struct operation operation_cut(struct operation operation, unsigned bit, unsigned bits,
			       bool is_signed)
{
	operation.left = 64 - bit - bits;
	operation.right = 64 - bits;
	operation.is_signed = is_signed;
	return operation;
}

uint8_t operand_slot(struct compiler *compiler, struct operand number)
{
	return number.offset ? operation_add(compiler, number.term,
					     (struct operation){ number.offset, .code = OP_ADD,
								 .b = number.slot })
			     : number.slot;
}

static uint8_t add_unknown(struct compiler *compiler, struct operand operand)
{
	const struct parameter *parameter = operand.parameter;

	mistake_make(&compiler->gap, operand.term->at, "%s cannot be read: %s",
		     parameter->name && *parameter->name ? parameter->name : "this",
		     parameter->problem);
	return operation_add(compiler, operand.term,
			     (struct operation){ .code = OP_UNKNOWN, .phase = operand.phase });
}

/* The address of a part that is in memory. */
static struct operand locate(struct compiler *compiler, struct operand operand,
			     const struct part *part)
{
	struct operation read = { .at = part->base, .code = OP_REGISTER, .phase = operand.phase };

	operand.kind = OPERAND_MEMORY;
	operand.slot = operation_add(compiler, operand.term, read);
	operand.offset += part->number - (int64_t)part->offset;
	if (part->base == DWARF_SP && operand.phase == PHASE_ENTRY)
		operand.offset += compiler->pushed;
	if (!part->indexed)
		return operand;
	read.at = part->index;
	read.left = part->scale;
	uint8_t index = operation_add(compiler, operand.term, read);

	operand.slot =
		operation_add(compiler, operand.term,
			      (struct operation){ .code = OP_ADD, .a = operand.slot, .b = index });
	return operand;
}

static const struct part *part_of(struct operand operand, uint64_t size)
{
	EACH (part, operand.parameter->parts)
		if ((uint64_t)operand.offset >= part->offset &&
		    operand.offset + size <= part->offset + part->size &&
		    (part->in_memory || operand.offset + size <= part->offset + sizeof(uint64_t)))
			return part;
	return NULL;
}

static uint8_t read_bits(struct compiler *compiler, struct operand operand, unsigned bits,
			 bool is_signed)
{
	unsigned size = howmany(operand.bit + bits, 8);
	const struct part *part = NULL;

	if (size > sizeof(uint64_t) || !bits) {
		mistake_make(&compiler->mistake, operand.term->at,
			     "this is of the type %s, and values have 1 to 64 bits",
			     operand.type->name);
		return 0;
	}
	if (operand.kind == OPERAND_PARAMETER && !(part = part_of(operand, size)))
		return add_unknown(compiler, operand);
	if (part && part->in_memory)
		operand = locate(compiler, operand, part);
	struct operation read = { operand.offset, .size = size, OP_LOAD, operand.phase,
				  .b = operand.slot };

	if (part && !part->in_memory) {
		read = (struct operation){ part->number, part->base,
					   .code = part->base == NO_BASE ? OP_ADD : OP_REGISTER,
					   operand.phase };
		operand.bit += 8 * (operand.offset - part->offset);
	}
	return operation_add(compiler, operand.term,
			     operation_cut(read, operand.bit, bits, is_signed));
}

struct operand operand_of_parameter(struct compiler *compiler, const struct term *term,
				    const struct parameter *parameter, enum phase phase)
{
	struct operand operand = { OPERAND_PARAMETER, parameter->type, term, .phase = phase,
				   .parameter = parameter };

	if (!parameter->indirect)
		return operand;
	operand.phase = PHASE_ENTRY;
	return (struct operand){ OPERAND_MEMORY, parameter->type, term,
				 read_bits(compiler, operand, 64, false), phase };
}

static struct operand address_of(struct compiler *compiler, struct operand operand)
{
	const struct part *part = operand.kind == OPERAND_PARAMETER ? part_of(operand, 1) : NULL;

	if (part && part->in_memory)
		operand = locate(compiler, operand, part);
	if (operand.kind != OPERAND_MEMORY)
		mistake_make(&compiler->mistake, operand.term->at,
			     "this array is passed in registers. Take its elements one by one");
	return (struct operand){ OPERAND_NUMBER, type_pointer(compiler->types, operand.type->inner),
				 operand.term,	 operand.slot,
				 operand.phase,	 operand.offset };
}

static void complain(struct compiler *compiler, struct operand operand)
{
	struct mistake *mistake = &compiler->mistake;
	size_t at = operand.term->at;

	if (operand.kind == OPERAND_NAME)
		compiler_miss_name(compiler, operand.term);
	else if (operand.kind >= OPERAND_TEXT)
		mistake_make(mistake, at, "this is text, and a number is needed here");
	else if (operand.type->kind == TYPE_FLOAT)
		mistake_make(mistake, at,
			     "this is a %s, and only integers, pointers and text can be read",
			     operand.type->name);
	else if (operand.type->kind == TYPE_RECORD)
		compiler_miss_member(compiler, operand.term, operand.type, NULL);
	else
		mistake_make(mistake, at,
			     "this is of the type %s, which has no value. Cast its pointer, as in "
			     "*(u32 *)p",
			     operand.type->name);
}

struct operand operand_number(struct compiler *compiler, struct operand operand)
{
	struct type *type = operand.type;

	if (operand.kind == OPERAND_NUMBER)
		return operand;
	if (operand.kind < OPERAND_TEXT && type->kind == TYPE_ARRAY)
		return address_of(compiler, operand);
	if (operand.kind >= OPERAND_TEXT ||
	    (type->kind != TYPE_INTEGER && type->kind != TYPE_POINTER)) {
		complain(compiler, operand);
		return (struct operand){ OPERAND_NUMBER, type_integer(compiler->types, 8, true),
					 operand.term };
	}
	return (struct operand){ OPERAND_NUMBER, type, operand.term,
				 read_bits(compiler, operand,
					   operand.bits ?: 8 * MIN(type->size, 16),
					   type->is_signed),
				 operand.phase };
}

struct operand operand_follow(struct compiler *compiler, struct operand operand)
{
	if (operand.kind < OPERAND_TEXT && operand.type->kind == TYPE_ARRAY) {
		operand.type = operand.type->inner;
		return operand;
	}
	operand = operand_number(compiler, operand);
	if (operand.type->kind != TYPE_POINTER) {
		mistake_make(
			&compiler->mistake, operand.term->at,
			"this is of the type %s, and no pointer. Cast it, as in *(u32 *)(arg0 + 8)",
			operand.type->name);
		return operand;
	}
	operand.kind = OPERAND_MEMORY;
	operand.type = operand.type->inner;
	return operand;
}

struct operand operand_virtual_base(struct compiler *compiler, struct operand record,
				    struct member member)
{
	const struct part *part = record.kind == OPERAND_PARAMETER ? part_of(record, 1) : NULL;

	if (part && part->in_memory)
		record = locate(compiler, record, part);
	if (record.kind != OPERAND_MEMORY)
		return (struct operand){ OPERAND_MEMORY, record.type, record.term,
					 add_unknown(compiler, record), record.phase };
	record.offset += (int64_t)member.vptr_bit / 8;
	struct operand distance = record;

	distance.slot = read_bits(compiler, record, 64, false);
	distance.offset = -(int64_t)member.vtable_slot;
	record.slot =
		operation_add(compiler, record.term,
			      (struct operation){ .code = OP_ADD,
						  .a = record.slot,
						  .b = read_bits(compiler, distance, 64, true) });
	return record;
}

struct operand operand_member(struct operand record, struct member member)
{
	record.type = member.type;
	record.offset = (int64_t)(record.offset + member.bit / 8);
	record.bit = member.bit % 8;
	record.bits = member.bits;
	return record;
}

struct operand operand_in_slot(struct compiler *compiler, const struct term *term, uint8_t slot,
			       bool is_signed)
{
	return (struct operand){ OPERAND_NUMBER, type_integer(compiler->types, 8, is_signed), term,
				 slot };
}

struct operand operand_constant(struct compiler *compiler, const struct term *term, uint64_t value,
				bool is_signed)
{
	struct operand operand = operand_in_slot(compiler, term, 0, is_signed);

	operand.offset = (int64_t)value;
	return operand;
}

uint8_t operands_combine(struct compiler *compiler, enum operation_code code, struct operand a,
			 struct operand b)
{
	return operation_add(compiler, b.term,
			     (struct operation){ b.offset, .code = code,
						 .a = operand_slot(compiler, a), .b = b.slot });
}
