/* Turns a copy of a stack into its frames. */
#pragma once

#include "process/symbolizer.h"
#include "records.h"

/* A return address, and where it is in the copy. */
struct stack_word {
	uint64_t offset, value;
};

/* Innermost first. */
struct unwound {
	ARRAY(struct location) frames;
	size_t kernel; /* how many of them */
	ARRAY(struct stack_word) returns;
	bool in_probe; /* the kernel was handling one */
	bool cut;      /* it goes on beyond the copy */
};

struct unwinder *unwinder_new(struct symbolizer *symbolizer);
void unwinder_free(struct unwinder *unwinder);

/* The result lasts until the next call. */
const struct unwound *unwind(struct unwinder *unwinder, pid_t pid, const struct stack_copy *copy);
/* Whether the copy has the same return addresses in the same places. */
bool stack_has(const struct stack_copy *copy, const struct stack_word *words, size_t count);
