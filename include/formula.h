/* Expressions over a call's values, as the BPF programs and the hook runtime both work them out. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define FORMULA_INLINE static inline __attribute__((always_inline))

enum {
	SLOTS = 64, /* slot 0 holds 0, and each other one the result of the operation of that number
		     */
	TEXT_POOL = 512,
	LARGEST_TEXT = 256, /* with a byte that shows it to be cut, and a NUL */
	TEXT_IS_CUT = 1,    /* in its hash */
};

enum phase {
	PHASE_ENTRY,
	PHASE_FIRST_RETURN, /* of the function that begins a span */
	PHASE_EXIT,
};

/* `a` is a slot's value, and `b` another's plus the constant. */
enum operation_code {
	OP_UNKNOWN,
	OP_REGISTER, /* `at` is DWARF's number for it, until a back end puts its own there */
	OP_LOAD,     /* `size` bytes at b */
	OP_PROCESS,  /* the id of the current one, as funcstat sees it */
	OP_COMM,     /* the thread's name, as OP_TEXT would give it */
	OP_TEXT, /* copies that at a, of at most b bytes, to `at` in the pool. Returns its hash */
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE, /* these two are unsigned */
	OP_REMAINDER,
	OP_SIGNED_DIVIDE,
	OP_SIGNED_REMAINDER,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_SIGNED_SHIFT_RIGHT,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_EQUAL,
	OP_SAME_TEXT,
	OP_LESS,
	OP_BELOW, /* unsigned */
	OP_BOTH,
	OP_EITHER,
	OP_LOG2, /* of b */
	OP_SIGNED_LOG2,
	OP_MIX, /* hashes b, known or not, into a */
};

struct operation {
	__s64 constant;
	__u16 at, size;
	__u8 code, phase, a, b;
	__u8 left, right; /* the result is shifted by these, which cuts a field out of it */
	bool is_signed;
};

/* What alone decides a call's row, so that a row can be remembered without working it out. */
enum shortcut {
	SHORTCUT_NONE,
	SHORTCUT_VALUE, /* of the register that the first operation reads */
	SHORTCUT_LOG2,	/* of that value */
};

/* The slots that a run acts on are 0 where it has no such expression. */
struct formula {
	__u8 count; /* of slots */
	__u8 where, label, unit, key;
	__u8 shortcut;
	bool kernel;  /* so a pointer may be the kernel's */
	bool decides; /* it has more than a key */
	bool late;    /* some of it is known only after the entry */
	struct operation operations[SLOTS];
};

/* What is known of one call. Each phase works out again what comes after it. */
struct given {
	union {
		char texts[TEXT_POOL];
		__u64 words[TEXT_POOL / sizeof(__u64)];
	};
	__u64 slots[SLOTS];
	__u64 known;   /* a bit for each slot */
	__u64 formula; /* counted from 1 */
};

/* For --per: an event's sum over the calls that had units, and the sum of those. */
struct share {
	__u64 sum, units, calls;
};

enum verdict {
	VERDICT_FAILS,
	VERDICT_UNDECIDED,
	VERDICT_PENDING,
	VERDICT_HOLDS,
};

/* The calls that --where has left out are counted by their verdict. */
#define LEFT_OUT VERDICT_PENDING

FORMULA_INLINE __u64 scramble(__u64 word)
{
	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

/* Of a text that is padded with zeros to `size`. */
FORMULA_INLINE __u64 text_hash(const __u64 *words, __u32 size)
{
	__u64 hash = 0, word = 0;

	for (__u32 i = 0; i < LARGEST_TEXT / sizeof(word) && i < size / sizeof(word); i++) {
		if (!(word = words[i]))
			break;
		hash = scramble(hash ^ word);
	}
	return word >> 48 ? hash | TEXT_IS_CUT : hash & ~(__u64)TEXT_IS_CUT;
}

FORMULA_INLINE __u64 power_at_or_below(__u64 value)
{
	value |= value >> 1;
	value |= value >> 2;
	value |= value >> 4;
	value |= value >> 8;
	value |= value >> 16;
	value |= value >> 32;
	return value - (value >> 1);
}

FORMULA_INLINE bool is_known(const struct given *given, __u32 slot)
{
	return given->known >> slot % SLOTS & 1;
}

FORMULA_INLINE void given_begin(struct given *given, __u32 formula)
{
	given->slots[0] = 0;
	given->known = 1;
	given->formula = formula;
}

/* Does one of the operations that read the target. Returns false if that cannot be done. */
typedef bool formula_reader(const void *context, struct given *given,
			    const struct operation *operation, __u64 a, __u64 *b);

FORMULA_INLINE __u64 with_sign_of(__u64 sign, __u64 value)
{
	__u64 mask = (__s64)sign >> 63;

	return (value ^ mask) - mask;
}

/* As in C. BPF divides only unsigned numbers before Linux 6.6. */
FORMULA_INLINE __u64 divide(__u32 code, __u64 a, __u64 b)
{
	bool is_signed = code >= OP_SIGNED_DIVIDE;
	__u64 sign_a = is_signed ? a : 0, sign_b = is_signed ? b : 0;
	__u64 quotient =
		with_sign_of(sign_a ^ sign_b, with_sign_of(sign_a, a) / with_sign_of(sign_b, b));

	return code == OP_DIVIDE || code == OP_SIGNED_DIVIDE ? quotient : a - quotient * b;
}

/* What C leaves undefined has no value. */
FORMULA_INLINE bool calculate(__u32 code, __u64 a, __u64 *b)
{
	if (code >= OP_SHIFT_LEFT ? *b >= 64 : code != OP_MULTIPLY && !*b)
		return false;
	*b = code == OP_MULTIPLY	     ? a * *b
	     : code == OP_SHIFT_LEFT	     ? a << *b
	     : code == OP_SHIFT_RIGHT	     ? a >> *b
	     : code == OP_SIGNED_SHIFT_RIGHT ? (__u64)((__s64)a >> *b)
					     : divide(code, a, *b);
	return true;
}

/* Leaves the result in b, and returns whether it is known. */
FORMULA_INLINE bool compute(__u32 code, __u64 a, __u64 *b, bool a_known, bool b_known)
{
	bool known = a_known && b_known;

	switch (code) {
	case OP_ADD:
		*b += a;
		return known;
	case OP_SUBTRACT:
		*b = a - *b;
		return known;
	case OP_AND:
		*b &= a;
		return known;
	case OP_OR:
		*b |= a;
		return known;
	case OP_XOR:
		*b ^= a;
		return known;
	case OP_MULTIPLY ... OP_SIGNED_SHIFT_RIGHT:
		return calculate(code, a, b) && known;
	case OP_SAME_TEXT:
		known = known && (a != *b || !(a & TEXT_IS_CUT));
		/* fall through */
	case OP_EQUAL:
		*b = a == *b;
		return known;
	case OP_LESS:
		*b = (__s64)a < (__s64)*b;
		return known;
	case OP_BELOW:
		*b = a < *b;
		return known;
	case OP_BOTH:
		*b = (a || !a_known) && (*b || !b_known);
		return known || !*b;
	case OP_EITHER:
		*b = (a && a_known) || (*b && b_known);
		return known || *b;
	case OP_SIGNED_LOG2:
		known = known && (__s64)*b >= 0;
		/* fall through */
	case OP_LOG2:
		*b = power_at_or_below(*b);
		return known;
	case OP_MIX:
		*b = b_known ? scramble(a + 1) ^ *b : scramble(a + 2);
		return true;
	default:
		return false;
	}
}

FORMULA_INLINE __u64 cut_field(const struct operation *operation, __u64 value)
{
	value <<= operation->left % 64;
	return operation->is_signed ? (__u64)((__s64)value >> operation->right % 64)
				    : value >> operation->right % 64;
}

FORMULA_INLINE void operate(struct given *given, const struct operation *operation, __u64 slot,
			    formula_reader *read, const void *context)
{
	__u64 a = given->slots[operation->a % SLOTS],
	      b = given->slots[operation->b % SLOTS] + operation->constant;
	bool a_known = is_known(given, operation->a), b_known = is_known(given, operation->b);
	__u64 known = operation->code >= OP_REGISTER && operation->code <= OP_TEXT
			      ? a_known && b_known && read(context, given, operation, a, &b)
			      : compute(operation->code, a, &b, a_known, b_known);

	given->slots[slot % SLOTS] = cut_field(operation, b);
	given->known = (given->known & ~(1ULL << slot % SLOTS)) | known << slot % SLOTS;
}

/* What --where says, once the operations up to that phase are done. */
FORMULA_INLINE enum verdict verdict_of(const struct formula *formula, const struct given *given,
				       __u32 phase)
{
	__u32 slot = formula->where % SLOTS;

	if (!slot)
		return VERDICT_HOLDS;
	if (!is_known(given, slot))
		return formula->operations[slot].phase > phase ? VERDICT_PENDING
							       : VERDICT_UNDECIDED;
	return given->slots[slot] ? VERDICT_HOLDS : VERDICT_FAILS;
}

/* The units of --per, or a negative number if the call has none. */
FORMULA_INLINE __s64 units_of(const struct formula *formula, const struct given *given)
{
	return formula->unit && is_known(given, formula->unit)
		       ? (__s64)given->slots[formula->unit % SLOTS]
		       : -1;
}
