/* Where a function's calls end, whatever is put there to see it. */
#pragma once

#include "decode/code.h"

enum exit_kind {
	EXIT_NONE,
	EXIT_RETURN,
	EXIT_TAIL_CALL,
	EXIT_LOOP, /* back to an entry of its own, so that no new call follows */
};

struct code_exit {
	const struct insn *insn;
	enum exit_kind kind;
	struct guard guard; /* when it is taken */
	bool runs_on;	    /* into the next function, and does not jump */
	uint64_t to, slot;  /* where a tail call goes, or the word that it goes through; or 0 */
};

typedef ARRAY(struct code_exit) code_exits_t;

/* None if the code did not decode. The caller frees the list. */
code_exits_t exits_find(const struct function_code *code);
/* What the instruction does if it jumps. */
struct code_exit exit_at(const struct function_code *code, const struct insn *insn);

struct guard guard_negated(struct guard guard);
/* Whether it is a call that stands for a jump through a register, against Spectre. */
bool is_retpoline(const struct object *object, const struct insn *insn);
