/* Emits the operations of str, comm, sym, ntop and ntohs. */
#include "value/builtins.h"

#include <arpa/inet.h>

#include "support/text.h"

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

static struct operand add_text(struct compiler *compiler, const struct term *term,
			       struct operation copy)
{
	compiler->text_used += compiler->text_size;
	if (compiler->text_used > TEXT_POOL) {
		mistake_make(&compiler->mistake, term->at,
			     "at most %d texts can be read in one run", TEXT_POOL / SMALLEST_TEXT);
		copy.code = OP_UNKNOWN;
	}
	return (struct operand){ OPERAND_TEXT, .term = term, operation_add(compiler, term, copy) };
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

struct operand builtin_str(struct compiler *compiler, const struct term *term, struct operand start,
			   struct operand length)
{
	bool whole = !term->right && start.kind < OPERAND_TEXT;
	struct member bytes, count;

	if (whole && find_slice(start.type, &bytes, &count)) {
		length = operand_member(start, count);
		start = operand_member(start, bytes);
	} else if (whole && start.type->kind == TYPE_ARRAY && start.type->size > 1) {
		length = operand_constant(compiler, term, start.type->size, true);
	}
	start = operand_number(compiler, start);
	length = operand_number(compiler, length);
	struct operation copy = { length.offset, compiler->text_used, compiler->text_size,
				  OP_TEXT,	 start.phase,	      operand_slot(compiler, start),
				  length.slot };

	return add_text(compiler, term, copy);
}

struct operand builtin_comm(struct compiler *compiler, const struct term *term)
{
	return add_text(compiler, term,
			(struct operation){ 0, compiler->text_used, compiler->text_size, OP_COMM });
}

struct operand builtin_sym(struct compiler *compiler, const struct term *term,
			   struct operand address)
{
	address = operand_number(compiler, address);
	address.notation = NOTATION_SYMBOL;
	/* One address is another symbol in each process. */
	if (!compiler->formula->kernel)
		address.second =
			operation_add(compiler, term, (struct operation){ .code = OP_PROCESS });
	return address;
}

static struct operand read_word(struct compiler *compiler, struct operand place, uint64_t offset,
				uint64_t size)
{
	return operand_number(
		compiler,
		operand_member(place,
			       (struct member){ .type = type_integer(compiler->types, size, false),
						.bit = 8 * offset }));
}

/* Takes a number, or a struct or an array of 4 or 16 bytes, or a pointer to such a struct. */
struct operand builtin_ntop(struct compiler *compiler, const struct term *term,
			    struct operand address)
{
	if (address.kind < OPERAND_TEXT && address.type->kind == TYPE_POINTER)
		address = operand_follow(compiler, address);
	bool whole = address.kind < OPERAND_TEXT &&
		     (address.type->kind == TYPE_RECORD || address.type->kind == TYPE_ARRAY);
	uint64_t size = address.kind < OPERAND_TEXT ? address.type->size : 0;
	struct operand result;

	if (size == sizeof(struct in6_addr)) {
		result = read_word(compiler, address, 0, sizeof(uint64_t));
		result.second =
			read_word(compiler, address, sizeof(uint64_t), sizeof(uint64_t)).slot;
		result.notation = NOTATION_IPV6;
		return result;
	}
	result = whole ? read_word(compiler, address, 0, sizeof(struct in_addr))
		       : operand_number(compiler, address);
	if (whole ? size != sizeof(struct in_addr) : size < sizeof(struct in_addr))
		mistake_make(&compiler->mistake, term->at,
			     "ntop takes an address of 4 or 16 bytes, and this has %u",
			     (unsigned)size);
	result = operand_in_slot(
		compiler, term,
		operands_combine(compiler, OP_AND, result,
				 operand_constant(compiler, term, UINT32_MAX, false)),
		false);
	result.notation = NOTATION_IPV4;
	return result;
}

struct operand builtin_is_address(struct compiler *compiler, struct operand address,
				  const struct term *literal)
{
	bool six = address.notation == NOTATION_IPV6;
	uint8_t slots[] = { address.slot, address.second }, same = 0;
	uint64_t words[ARRAY_SIZE(slots)] = {};

	if (inet_pton(six ? AF_INET6 : AF_INET, literal->name, words) != 1)
		mistake_make(&compiler->mistake, literal->at, "this is no IPv%d address",
			     six ? 6 : 4);
	for (int i = 0; i <= six; i++) {
		uint8_t half = operation_add(
			compiler, literal,
			(struct operation){ (int64_t)words[i], .code = OP_EQUAL, .a = slots[i] });

		same = i ? operation_add(
				   compiler, literal,
				   (struct operation){ .code = OP_BOTH, .a = same, .b = half })
			 : half;
	}
	return operand_in_slot(compiler, literal, same, true);
}

struct operand builtin_ntohs(struct compiler *compiler, const struct term *term,
			     struct operand number)
{
	number = operand_number(compiler, number);
	struct operation high = { number.offset, .code = OP_ADD, .b = number.slot },
			 low = operation_cut(high, 8, 8, false);

	high.left = 56;
	high.right = 48;
	struct operation both = { .code = OP_OR, .a = operation_add(compiler, term, high) };

	both.b = operation_add(compiler, term, low);
	return operand_in_slot(compiler, term, operation_add(compiler, term, both), true);
}
