/* Type-checks an expression, and emits its operations. */
#include "value/compile.h"

#include <sys/param.h>

#include "support/text.h"
#include "value/operand.h"

enum {
	SMALLEST_TEXT = 64
};

unsigned text_size_for(size_t needed, size_t wanted)
{
	unsigned size = LARGEST_TEXT;

	while (size > SMALLEST_TEXT && size * (needed + wanted) > TEXT_POOL)
		size /= 2;
	return size;
}

void compiler_forget(struct compiler *compiler)
{
	free(compiler->mistake.message);
	free(compiler->gap.message);
	compiler->mistake = compiler->gap = (struct mistake){};
	compiler->guessed = false;
}

void compiler_miss_name(struct compiler *compiler, const struct term *term)
{
	const struct signature *signature = compiler->signature;
	SCOPED_STRINGS names = {};

	for (size_t i = 0; i < signature->declared; i++) {
		const char *name = signature->parameters.at[i].name;

		APPEND(names, name && *name ? xstrdup(name) : formatted("arg%zu", i));
	}
	if (compiler->result->type->kind != TYPE_VOID)
		APPEND(names, xstrdup("retval"));
	SCOPED char *list = text_join(&names, names.count);

	if (signature->typed)
		mistake_make(&compiler->mistake, term->at, "there is no '%s'. It has %s",
			     term->name, *list ? list : "no arguments and no result");
	else
		mistake_make(&compiler->mistake, term->at,
			     "there is no '%s', as it has no debug information. Use arg0 to arg15 "
			     "and retval, or install its debug symbols",
			     term->name);
}

void compiler_miss_member(struct compiler *compiler, const struct term *term, struct type *record,
			  const char *name)
{
	SCOPED_STRINGS names = {};

	type_list_members(record, &names);
	SCOPED char *list = text_join(&names, names.count);

	if (!names.count)
		mistake_make(&compiler->mistake, term->at,
			     "the debug information has no members for %s", record->name);
	else if (name)
		mistake_make(&compiler->mistake, term->at, "%s has no member '%s'. It has %s",
			     record->name, name, list);
	else
		mistake_make(&compiler->mistake, term->at,
			     "this is a whole %s. Take one of its members: %s", record->name, list);
}

static struct operand number_in(struct compiler *compiler, const struct term *term, uint8_t slot,
				bool is_signed)
{
	return (struct operand){ OPERAND_NUMBER, type_integer(compiler->types, 8, is_signed), term,
				 slot };
}

static struct operand constant(struct compiler *compiler, const struct term *term, uint64_t value,
			       bool is_signed)
{
	struct operand operand = number_in(compiler, term, 0, is_signed);

	operand.offset = (int64_t)value;
	return operand;
}

static uint8_t combine(struct compiler *compiler, enum operation_code code, struct operand a,
		       struct operand b)
{
	return operation_add(compiler, b.term,
			     (struct operation){ b.offset, .code = code,
						 .a = operand_slot(compiler, a), .b = b.slot });
}

static struct operand negation(struct compiler *compiler, struct operand number)
{
	return number_in(
		compiler, number.term,
		combine(compiler, OP_EQUAL, constant(compiler, number.term, 0, true), number),
		true);
}

static const struct parameter *find_parameter(const struct signature *signature, const char *name)
{
	size_t position = 0;

	EACH (parameter, signature->parameters)
		if (parameter->name && !strcmp(parameter->name, name))
			return parameter;
	EACH (parameter, signature->parameters) {
		SCOPED char *own = formatted("arg%zu", position++);

		if (!strcmp(own, name) && !parameter->follows_gap)
			return parameter;
	}
	return NULL;
}

static struct operand compile_name(struct compiler *compiler, const struct term *term)
{
	const struct parameter *parameter = find_parameter(compiler->signature, term->name);

	if (!strcmp(term->name, "retval") && compiler->result->type->kind != TYPE_VOID)
		return operand_of_parameter(compiler, term, compiler->result,
					    compiler->result_phase);
	if (parameter)
		return operand_of_parameter(compiler, term, parameter, PHASE_ENTRY);
	if (is_listed(term->name, (const char *[]){ "true", "false", "NULL", NULL }))
		return constant(compiler, term, *term->name == 't', true);
	return (struct operand){ OPERAND_NAME, .term = term };
}

/* A pointer is followed, so . and -> are the same. */
static struct operand compile_member(struct compiler *compiler, const struct term *term,
				     struct operand record)
{
	if (record.kind >= OPERAND_TEXT || record.type->kind != TYPE_RECORD)
		record = operand_follow(compiler, record);
	struct member member = type_member(record.type, term->name);

	record.term = term;
	if (member.vtable_slot)
		record = operand_virtual_base(compiler, record, member);
	if (member.type)
		return operand_member(record, member);
	if (record.type->kind == TYPE_RECORD)
		compiler_miss_member(compiler, term, record.type, term->name);
	else
		mistake_make(&compiler->mistake, term->at, "%s has no members", record.type->name);
	return record;
}

static struct operand compile_cast(struct compiler *compiler, const struct term *term,
				   struct operand number)
{
	struct type *type = type_integer(compiler->types, term->number, term->is_signed);

	for (unsigned i = 0; i < term->stars; i++)
		type = type_pointer(compiler->types, type);
	if (type->size < sizeof(uint64_t)) {
		struct operation copy = { number.offset, .code = OP_ADD, .b = number.slot };

		number.slot = operation_add(
			compiler, term, operation_cut(copy, 0, 8 * type->size, type->is_signed));
		number.offset = 0;
	}
	number.type = type;
	return number;
}

/* Returns false for a type that is no pointer to bytes with their number. */
static bool find_slice(struct type *type, struct member *start, struct member *length)
{
	const struct member *members = type_open(type)->members.at;
	struct member holder = type_member(type, "_M_dataplus");

	if (holder.type) {
		*start = type_member(holder.type, "_M_p");
		*length = type_member(type, "_M_string_length");
		start->bit += holder.bit;
	} else if (type->members.count == 2) {
		bool reversed = members[1].type->kind == TYPE_POINTER;

		*start = members[reversed];
		*length = members[!reversed];
	} else {
		return false;
	}
	return start->type && start->type->kind == TYPE_POINTER && start->type->inner->size == 1 &&
	       length->type && length->type->kind == TYPE_INTEGER &&
	       is_listed(length->name ?: "",
			 (const char *[]){ "len", "length", "_M_len", "_M_string_length", NULL });
}

bool is_text_slice(struct type *type)
{
	return find_slice(type, &(struct member){}, &(struct member){});
}

static struct operand compile_str(struct compiler *compiler, const struct term *term,
				  struct operand start, struct operand length)
{
	bool whole = !term->right && start.kind < OPERAND_TEXT;
	struct member bytes, count;

	if (whole && find_slice(start.type, &bytes, &count)) {
		length = operand_member(start, count);
		start = operand_member(start, bytes);
	} else if (whole && start.type->kind == TYPE_ARRAY && start.type->size > 1) {
		length = constant(compiler, term, start.type->size, true);
	}
	start = operand_number(compiler, start);
	length = operand_number(compiler, length);
	struct operation copy = { length.offset, compiler->text_used, compiler->text_size,
				  OP_TEXT,	 start.phase,	      operand_slot(compiler, start),
				  length.slot };

	compiler->text_used += compiler->text_size;
	if (compiler->text_used > TEXT_POOL) {
		mistake_make(&compiler->mistake, term->at,
			     "at most %d texts can be read in one run", TEXT_POOL / SMALLEST_TEXT);
		copy.code = OP_UNKNOWN;
	}
	return (struct operand){ OPERAND_TEXT, .term = term, operation_add(compiler, term, copy) };
}

static struct operand hash_of(struct compiler *compiler, struct operand text)
{
	__u64 words[LARGEST_TEXT / sizeof(__u64)] = {};

	if (text.kind == OPERAND_TEXT)
		return text;
	if (text.kind != OPERAND_LITERAL)
		mistake_make(&compiler->mistake, text.term->at,
			     "text is compared with text. Write str(pointer), or \"a literal\"");
	else if (strlen(text.term->name) + 2 > compiler->text_size)
		mistake_make(&compiler->mistake, text.term->at,
			     "only the first %u bytes of a text are read, and this has more",
			     compiler->text_size - 2);
	else
		memcpy(words, text.term->name, strlen(text.term->name));
	return constant(compiler, text.term, text_hash(words, sizeof(words)), false);
}

/* A name that is compared with an enum can be one of its values. */
static struct operand number_beside(struct compiler *compiler, struct operand operand,
				    const struct type *other)
{
	SCOPED_STRINGS names = {};

	if (operand.kind != OPERAND_NAME || !other || !other->enumerators.count)
		return operand_number(compiler, operand);
	EACH (enumerator, other->enumerators) {
		unsigned spare = 64 - 8 * MIN(MAX(other->size, 1), 8);
		uint64_t top = enumerator->value << spare;

		if (!strcmp(enumerator->name, operand.term->name))
			return constant(compiler, operand.term,
					other->is_signed ? (uint64_t)((int64_t)top >> spare)
							 : top >> spare,
					true);
		APPEND(names, xstrdup(enumerator->name));
	}
	SCOPED char *list = text_join(&names, names.count);

	mistake_make(&compiler->mistake, operand.term->at, "%s has no value '%s'. It has %s",
		     other->name, operand.term->name, list);
	return operand_number(compiler, operand);
}

static bool is_wide_unsigned(struct operand number)
{
	return number.type->size == sizeof(uint64_t) && !number.type->is_signed;
}

static struct operand compile_binary(struct compiler *compiler, const struct term *term,
				     struct operand left, struct operand right)
{
	static const struct {
		enum operation_code code;
		bool swaps, negates;
	} ways[] = {
		[OPERATOR_OR] = { OP_EITHER },
		[OPERATOR_AND] = { OP_BOTH },
		[OPERATOR_MASK] = { OP_AND },
		[OPERATOR_EQUAL] = { OP_EQUAL },
		[OPERATOR_UNEQUAL] = { OP_EQUAL, .negates = true },
		[OPERATOR_AT_MOST] = { OP_LESS, true, true },
		[OPERATOR_AT_LEAST] = { OP_LESS, .negates = true },
		[OPERATOR_LESS] = { OP_LESS },
		[OPERATOR_MORE] = { OP_LESS, true },
		[OPERATOR_PLUS] = { OP_ADD },
		[OPERATOR_MINUS] = { OP_SUBTRACT },
	};
	const typeof(*ways) *way = &ways[term->number];
	enum operation_code code = way->code;
	bool is_signed = true;

	if (code == OP_EQUAL && (left.kind == OPERAND_TEXT || left.kind == OPERAND_LITERAL ||
				 right.kind == OPERAND_TEXT || right.kind == OPERAND_LITERAL)) {
		code = OP_SAME_TEXT;
		left = hash_of(compiler, left);
		right = hash_of(compiler, right);
	} else {
		left = number_beside(compiler, left, right.type);
		right = number_beside(compiler, right, left.type);
		is_signed = !is_wide_unsigned(left) && !is_wide_unsigned(right);
	}
	if (code == OP_LESS && !is_signed)
		code = OP_BELOW;
	struct operand result = number_in(compiler, term, left.slot, is_signed || code >= OP_EQUAL);

	if (code == OP_ADD && !right.slot)
		result.offset = (int64_t)((uint64_t)left.offset + right.offset);
	else
		result.slot = way->swaps ? combine(compiler, code, right, left)
					 : combine(compiler, code, left, right);
	return way->negates ? negation(compiler, result) : result;
}

static struct operand compile_unary(struct compiler *compiler, const struct term *term,
				    struct operand number)
{
	struct operand zero = constant(compiler, term, 0, true);

	if (term->kind == TERM_CAST)
		return compile_cast(compiler, term, number);
	if (term->kind == TERM_NOT)
		return negation(compiler, number);
	if (term->kind == TERM_LOG2)
		return number_in(compiler, term,
				 combine(compiler,
					 number.type->is_signed ? OP_SIGNED_LOG2 : OP_LOG2, zero,
					 number),
				 false);
	return number.slot ? number_in(compiler, term, combine(compiler, OP_SUBTRACT, zero, number),
				       true)
			   : constant(compiler, term, -(uint64_t)number.offset, true);
}

// NOLINTBEGIN(misc-no-recursion): bounded by LONGEST_EXPRESSION
static struct operand compile(struct compiler *compiler, const struct term *term);

static struct operand compile_term(struct compiler *compiler, const struct term *term)
{
	bool guessed = compiler->guessed;
	struct operand left =
		term->left ? compile(compiler, term->left)
			   : constant(compiler, term, term->number, term->number <= INT64_MAX);
	struct operand right = term->right ? compile(compiler, term->right)
					   : constant(compiler, term, LARGEST_TEXT, true);

	if (term->kind == TERM_CAST || (term->kind == TERM_STR && !term->right))
		compiler->guessed = guessed;
	switch (term->kind) {
	case TERM_NUMBER:
		return left;
	case TERM_LITERAL:
		return (struct operand){ OPERAND_LITERAL, .term = term };
	case TERM_NAME:
		left = compile_name(compiler, term);
		compiler->guessed |= left.parameter && !compiler->signature->typed;
		return left;
	case TERM_MEMBER:
		return compile_member(compiler, term, left);
	case TERM_INDEX:
		left = operand_follow(compiler, left);
		left.offset = (int64_t)(left.offset + term->number * left.type->size);
		return left;
	case TERM_STR:
		return compile_str(compiler, term, left, right);
	case TERM_BINARY:
		return compile_binary(compiler, term, left, right);
	default:
		return compile_unary(compiler, term, operand_number(compiler, left));
	}
}

static struct operand compile(struct compiler *compiler, const struct term *term)
{
	struct operand operand = compile_term(compiler, term);

	return operand.kind < OPERAND_TEXT && operand.type->is_reference
		       ? operand_follow(compiler, operand)
		       : operand;
}
// NOLINTEND(misc-no-recursion)

/* Slot 0 stands for no expression, so even a 0 gets one of its own. */
static struct compiled settle(struct compiler *compiler, struct operand operand)
{
	operand = operand_number(compiler, operand);
	return (struct compiled){ operand_slot(compiler, operand)
					  ?: operation_add(compiler, operand.term,
							   (struct operation){ .code = OP_ADD }),
				  operand.type };
}

struct compiled compile_value(struct compiler *compiler, const struct expression *expression)
{
	struct operand operand = compile(compiler, expression->root);

	return operand.kind == OPERAND_TEXT ? (struct compiled){ operand.slot }
					    : settle(compiler, operand);
}

uint8_t compile_number(struct compiler *compiler, const struct expression *expression)
{
	return settle(compiler, compile(compiler, expression->root)).slot;
}

uint8_t compile_mix(struct compiler *compiler, const struct expression *expression, uint8_t hash,
		    uint8_t slot)
{
	return operation_add(compiler, expression->root,
			     (struct operation){ .code = OP_MIX, .a = hash, .b = slot });
}
