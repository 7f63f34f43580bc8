/* All the code of one function: its entries, and the other stretches that it runs into. */
#pragma once

#include "decode/body.h"

struct piece {
	struct body body;
	bool entry, part;
	bool borrowed; /* another function, whose middle this one jumps to */
};

struct function_code {
	struct object *object;
	ARRAY(struct piece) pieces;
	bool decoded;	    /* all of it */
	bool jumps_wanted;  /* so the CPU has to take them, and not the kernel in its place */
	bool exits_wanted;  /* so that each trap has a known cost, which a uretprobe's has not */
	bool values_wanted; /* so its entry is to be seen before they change */
};

void code_add(struct function_code *code, struct range range, bool entry, bool part);

/* Adds what the pieces jump to that is no tail call: cold parts, and code shared with others. */
void code_complete(struct function_code *code);
void code_free(struct function_code *code);

const struct piece *code_piece_at(const struct function_code *code, uint64_t address);
/* Why it is not decoded. */
const char *code_problem(const struct function_code *code);

/* kernel_insn.c: corrects what was decoded as if it were user code. */
void kernel_reread(struct object *kernel, struct insn *insn);
