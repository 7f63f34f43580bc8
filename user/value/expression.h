/* The small part of C that --where, --by, --show, --per and --key take. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/array.h"

enum {
	LONGEST_EXPRESSION = 255
};

enum term_kind {
	TERM_NUMBER,
	TERM_LITERAL, /* text in quotes */
	TERM_NAME,
	TERM_MEMBER, /* after . or -> */
	TERM_INDEX,  /* and *x, which is x[0] */
	TERM_CAST,
	TERM_NOT,
	TERM_NEGATE,
	TERM_COMPLEMENT,
	TERM_STR,
	TERM_LOG2,
	TERM_SYM,
	TERM_NTOP,
	TERM_NTOHS,
	TERM_BINARY,
};

enum binary {
	OPERATOR_OR,
	OPERATOR_AND,
	OPERATOR_BIT_OR,
	OPERATOR_XOR,
	OPERATOR_MASK,
	OPERATOR_EQUAL,
	OPERATOR_UNEQUAL,
	OPERATOR_LEFT,
	OPERATOR_RIGHT,
	OPERATOR_AT_MOST,
	OPERATOR_AT_LEAST,
	OPERATOR_LESS,
	OPERATOR_MORE,
	OPERATOR_PLUS,
	OPERATOR_MINUS,
	OPERATOR_TIMES,
	OPERATOR_DIVIDE,
	OPERATOR_REMAINDER,
};

struct term {
	enum term_kind kind;
	size_t at; /* in the text */
	struct term *left, *right;
	char *name;	 /* or a literal's text */
	uint64_t number; /* or an index, a cast's size, or an operator */
	bool is_signed;	 /* of a cast, */
	unsigned stars;	 /* like these */
};

/* What is wrong with an expression, and where. */
struct mistake {
	char *message;
	size_t at;
};

struct expression {
	const char *option; /* for messages */
	char *text;
	struct term *root;
	ARRAY(struct term *) terms;
};

/* Keeps the first. */
__attribute__((format(printf, 3, 4))) void mistake_make(struct mistake *mistake, size_t at,
							const char *format, ...);
/* Prints it with a mark under its place, frees it, and gives -1. `subject` may be NULL. */
int mistake_report(struct mistake *mistake, const struct expression *expression,
		   const char *subject);

/* The expression is to be freed even if this fails. */
bool expression_parse(struct expression *expression, const char *option, const char *text,
		      struct mistake *mistake);
/* `comm` counts as a TERM_STR, as it is read as one. */
size_t expression_count(const struct expression *expression, enum term_kind kind);
void expression_free(struct expression *expression);
