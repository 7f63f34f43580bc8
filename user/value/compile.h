/* Turns expressions into the operations of a formula, for one function or marker. */
#pragma once

#include "formula.h"
#include "value/expression.h"
#include "value/signature.h"

struct compiler {
	struct formula *formula; /* whose count begins at 1 */
	struct types *types;
	const struct signature *signature;
	const struct parameter *result; /* what `retval` is, */
	enum phase result_phase;	/* and when */
	unsigned pushed;		/* bytes, before the entry is seen */
	unsigned text_size, text_used;	/* of the pool: for each text, and so far */
	struct mistake mistake;
	struct mistake gap; /* a value that cannot be read, and so is null */
	bool guessed;	    /* the type of a value that no cast gave one */
};

/* How a number is printed. */
enum notation {
	NOTATION_PLAIN,
	NOTATION_SYMBOL, /* `second` has the process */
	NOTATION_IPV4,
	NOTATION_IPV6, /* `second` has its last eight bytes */
};

/* Where an expression's value will be. */
struct compiled {
	uint8_t slot;
	const struct type *type; /* NULL for text */
	enum notation notation;
	uint8_t second; /* slot, or 0 */
};

/* The size for each text, when so many need the pool and more would like it. */
unsigned text_size_for(size_t needed, size_t wanted);
/* Clears the error, and the mark of a value that cannot be read. */
void compiler_forget(struct compiler *compiler);

struct compiled compile_value(struct compiler *compiler, const struct expression *expression);
/* The same, for one that must not be text. */
uint8_t compile_number(struct compiler *compiler, const struct expression *expression);
/* A slot with a hash of those two, of which the first may be 0. */
uint8_t compile_mix(struct compiler *compiler, const struct expression *expression, uint8_t hash,
		    uint8_t slot);
/* Whether str() takes it as a whole: std::string, Go's string, nginx's ngx_str_t and the like. */
bool is_text_slice(struct type *type);

/* These make a mistake that lists what there is. */
void compiler_miss_name(struct compiler *compiler, const struct term *term);
void compiler_miss_member(struct compiler *compiler, const struct term *term, struct type *record,
			  const char *name);
