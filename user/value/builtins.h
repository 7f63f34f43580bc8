/* The functions of expressions, and `comm`. */
#pragma once

#include "value/operand.h"

struct operand builtin_str(struct compiler *compiler, const struct term *term, struct operand start,
			   struct operand length);
struct operand builtin_comm(struct compiler *compiler, const struct term *term);
struct operand builtin_sym(struct compiler *compiler, const struct term *term,
			   struct operand address);
struct operand builtin_ntop(struct compiler *compiler, const struct term *term,
			    struct operand address);
struct operand builtin_ntohs(struct compiler *compiler, const struct term *term,
			     struct operand number);

/* Whether the result of ntop() is the address that a literal spells. */
struct operand builtin_is_address(struct compiler *compiler, struct operand address,
				  const struct term *literal);
