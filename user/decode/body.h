/* The instructions of one stretch of code. */
#pragma once

#include "binary/object.h"
#include "decode/insn.h"

struct body {
	struct range range;
	ARRAY(struct insn) insns; /* by address, without data */
	bool jumps_indirectly;
	bool names_handlers; /* an address that it takes of itself is code, as in OCaml */
};

/* Fails unless every instruction boundary is certain: a probe inside one corrupts the program. */
bool body_decode(struct body *body, const uint8_t *code, struct range range);
bool body_read(struct body *body, const struct object *object, struct range range);
void body_free(struct body *body);

/* Decodes one instruction, at an address that is known to begin one. */
bool body_peek(const struct object *object, uint64_t address, struct insn *insn);

struct insn *body_at(const struct body *body, uint64_t address);
