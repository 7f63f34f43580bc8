/* What compiling an expression has so far, and the operations that read it from the target. */
#pragma once

#include "value/compile.h"

enum operand_kind {
	OPERAND_NUMBER,	   /* a slot's value plus `offset` */
	OPERAND_MEMORY,	   /* at that address */
	OPERAND_PARAMETER, /* `offset` bytes into one */
	OPERAND_TEXT,
	OPERAND_LITERAL,
	OPERAND_NAME, /* of no parameter, so maybe of an enum's value */
};

struct operand {
	enum operand_kind kind;
	struct type *type;
	const struct term *term;
	uint8_t slot, phase; /* the second is when it is to be read */
	int64_t offset;
	unsigned bit, bits; /* of a bit field */
	const struct parameter *parameter;
	enum notation notation; /* these two are as in struct compiled */
	uint8_t second;
};

/* Returns the operation's slot. It comes no earlier than its operands. */
uint8_t operation_add(struct compiler *compiler, const struct term *term,
		      struct operation operation);
/* A slot that has the number with its offset. */
uint8_t operand_slot(struct compiler *compiler, struct operand number);
struct operand operand_of_parameter(struct compiler *compiler, const struct term *term,
				    const struct parameter *parameter, enum phase phase);
/* Reads an integer or a pointer, and complains of anything else. An array gives its address. */
struct operand operand_number(struct compiler *compiler, struct operand operand);
/* What a pointer points to, or an array's first element. */
struct operand operand_follow(struct compiler *compiler, struct operand operand);
/* The virtual base that holds a member. */
struct operand operand_virtual_base(struct compiler *compiler, struct operand record,
				    struct member member);
struct operand operand_member(struct operand record, struct member member);
/* Has the operation cut `bits` bits out of its result, from `bit` on. */
struct operation operation_cut(struct operation operation, unsigned bit, unsigned bits,
			       bool is_signed);

/* The result of an operation, as a 64-bit number. */
struct operand operand_in_slot(struct compiler *compiler, const struct term *term, uint8_t slot,
			       bool is_signed);
struct operand operand_constant(struct compiler *compiler, const struct term *term, uint64_t value,
				bool is_signed);
uint8_t operands_combine(struct compiler *compiler, enum operation_code code, struct operand a,
			 struct operand b);
