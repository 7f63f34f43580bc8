/* All the code of one function: its entries, and the other stretches that it runs into. */
#pragma once

#include "decode/body.h"

struct piece {
	struct body body;
	bool entry, part;
};

struct outline {
	struct object *object;
	ARRAY(struct piece) pieces;
	bool decoded; /* all of it */
};

void outline_add(struct outline *outline, struct range range, bool entry, bool part);

/* Adds what the pieces jump to that is no tail call: cold parts, and code shared with others. */
void outline_complete(struct outline *outline);
void outline_free(struct outline *outline);

const struct piece *outline_piece_at(const struct outline *outline, uint64_t address);
/* Why it is not decoded. */
const char *outline_problem(const struct outline *outline);
