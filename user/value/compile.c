/* Type-checks an expression, and emits its operations. */
#include "value/compile.h"

#include <sys/param.h>

#include "support/text.h"
#include "value/builtins.h"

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

static struct operand negation(struct compiler *compiler, struct operand number)
{
	return operand_in_slot(compiler, number.term,
			       operands_combine(compiler, OP_EQUAL,
						operand_constant(compiler, number.term, 0, true),
						number),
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
	if (!strcmp(term->name, "comm"))
		return builtin_comm(compiler, term);
	if (is_listed(term->name, (const char *[]){ "true", "false", "NULL", NULL }))
		return operand_constant(compiler, term, *term->name == 't', true);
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
	number.notation = NOTATION_PLAIN;
	return number;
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
	return operand_constant(compiler, text.term, text_hash(words, sizeof(words)), false);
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
			return operand_constant(compiler, operand.term,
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
		enum operation_code if_signed;
	} ways[] = {
		[OPERATOR_BIT_OR] = { OP_OR },
		[OPERATOR_XOR] = { OP_XOR },
		[OPERATOR_LEFT] = { OP_SHIFT_LEFT },
		[OPERATOR_RIGHT] = { OP_SHIFT_RIGHT, .if_signed = OP_SIGNED_SHIFT_RIGHT },
		[OPERATOR_TIMES] = { OP_MULTIPLY },
		[OPERATOR_DIVIDE] = { OP_DIVIDE, .if_signed = OP_SIGNED_DIVIDE },
		[OPERATOR_REMAINDER] = { OP_REMAINDER, .if_signed = OP_SIGNED_REMAINDER },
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

	if (code == OP_EQUAL && left.notation >= NOTATION_IPV4 && right.kind == OPERAND_LITERAL) {
		left = builtin_is_address(compiler, left, right.term);
		return way->negates ? negation(compiler, left) : left;
	}
	if (left.notation || right.notation)
		mistake_make(
			&compiler->mistake, term->at,
			"sym and ntop only say how a value is printed. Leave them out here, or "
			"write ntop(address) == \"10.0.0.1\"");
	if (code == OP_EQUAL && (left.kind == OPERAND_TEXT || left.kind == OPERAND_LITERAL ||
				 right.kind == OPERAND_TEXT || right.kind == OPERAND_LITERAL)) {
		code = OP_SAME_TEXT;
		left = hash_of(compiler, left);
		right = hash_of(compiler, right);
	} else {
		left = number_beside(compiler, left, right.type);
		right = number_beside(compiler, right, left.type);
		is_signed = !is_wide_unsigned(left) &&
			    (!is_wide_unsigned(right) || code == OP_SHIFT_LEFT ||
			     code == OP_SHIFT_RIGHT);
	}
	if (is_signed && way->if_signed)
		code = way->if_signed;
	if (code == OP_LESS && !is_signed)
		code = OP_BELOW;
	struct operand result =
		operand_in_slot(compiler, term, left.slot, is_signed || code >= OP_EQUAL);

	if (code == OP_ADD && !right.slot)
		result.offset = (int64_t)((uint64_t)left.offset + right.offset);
	else
		result.slot = way->swaps ? operands_combine(compiler, code, right, left)
					 : operands_combine(compiler, code, left, right);
	return way->negates ? negation(compiler, result) : result;
}

static struct operand compile_unary(struct compiler *compiler, const struct term *term,
				    struct operand number)
{
	struct operand zero = operand_constant(compiler, term, 0, true);

	if (term->kind == TERM_CAST)
		return compile_cast(compiler, term, number);
	if (term->kind == TERM_NOT)
		return negation(compiler, number);
	if (term->kind == TERM_COMPLEMENT)
		return operand_in_slot(
			compiler, term,
			operands_combine(compiler, OP_XOR, number,
					 operand_constant(compiler, term, UINT64_MAX, true)),
			!is_wide_unsigned(number));
	if (term->kind == TERM_LOG2)
		return operand_in_slot(
			compiler, term,
			operands_combine(compiler,
					 number.type->is_signed ? OP_SIGNED_LOG2 : OP_LOG2, zero,
					 number),
			false);
	return number.slot ? operand_in_slot(compiler, term,
					     operands_combine(compiler, OP_SUBTRACT, zero, number),
					     true)
			   : operand_constant(compiler, term, -(uint64_t)number.offset, true);
}

// NOLINTBEGIN(misc-no-recursion): bounded by LONGEST_EXPRESSION
static struct operand compile(struct compiler *compiler, const struct term *term);

static struct operand compile_term(struct compiler *compiler, const struct term *term)
{
	bool guessed = compiler->guessed;
	struct operand left = term->left ? compile(compiler, term->left)
					 : operand_constant(compiler, term, term->number,
							    term->number <= INT64_MAX);
	struct operand right = term->right ? compile(compiler, term->right)
					   : operand_constant(compiler, term, LARGEST_TEXT, true);

	if (term->kind == TERM_CAST || (term->kind >= TERM_SYM && term->kind <= TERM_NTOHS) ||
	    (term->kind == TERM_STR && !term->right))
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
		return builtin_str(compiler, term, left, right);
	case TERM_SYM:
		return builtin_sym(compiler, term, left);
	case TERM_NTOP:
		return builtin_ntop(compiler, term, left);
	case TERM_NTOHS:
		return builtin_ntohs(compiler, term, left);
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
				  operand.type, operand.notation, operand.second };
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
