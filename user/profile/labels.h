/* What --by splits a function's row by. */
#pragma once

#include <stdint.h>

#include "layout.h"
#include "support/array.h"

extern const char *const split_names[SPLITS];

/* The keys of --by, in the order in which they were given. */
struct splits {
	uint8_t count;
	uint8_t at[SPLITS];
};

/* From "thread,cpu". */
bool splits_parse(struct splits *splits, const char *text);
/* The reverse. The caller frees it. */
char *splits_spell(const struct splits *splits);
unsigned splits_mask(const struct splits *splits);
bool splits_have(const struct splits *splits, enum split kind);

struct label {
	enum split kind;
	char *text;
	uint64_t id;  /* or 0, and then it goes by its text */
	uint32_t pid; /* of a thread or a process */
};

typedef ARRAY(struct label) labels_t;

struct label label_of_task(enum split kind, const char *comm, uint32_t pid, uint32_t tid);
struct label label_of_cpu(uint64_t cpu);

labels_t labels_copy(const labels_t *labels);
int labels_compare(const labels_t *a, const labels_t *b);
/* "worker 71, cpu 3". The caller frees it. */
char *labels_join(const labels_t *labels);
void labels_free(labels_t *labels);
