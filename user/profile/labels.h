/* What --by splits a function's row by. */
#pragma once

#include <stdint.h>

#include "layout.h"
#include "support/array.h"

enum {
	MOST_SPLITS = 8,
	SPLIT_NAME = 256
};

#define CALLSITE "callsite" /* a key of the kind SPLIT_CALLER, that goes by line */

/* The keys of --by, in the order in which they were given. A row's labels are in that order. */
struct splits {
	uint8_t count;
	uint8_t at[MOST_SPLITS];
	char names[MOST_SPLITS][SPLIT_NAME];
};

/* From "thread,log2(count)". */
bool splits_parse(struct splits *splits, const char *text);
/* The reverse. The caller frees it. */
char *splits_spell(const struct splits *splits);
unsigned splits_mask(const struct splits *splits);
bool splits_have(const struct splits *splits, enum split kind);
bool splits_need_threads(const struct splits *splits);

/* Those that are expressions, and so mean the same in every run. */
struct splits splits_of_values(const struct splits *splits);
/* Whether the last is log2() of something, so that its rows make a curve. */
bool splits_end_in_sizes(const struct splits *splits);

/* What an expression has given, in the order in which those are sorted. */
enum form {
	FORM_TEXT,
	FORM_NEGATIVE,
	FORM_NATURAL,
	FORM_NULL,
};

struct label {
	enum split kind;
	char *text;
	uint64_t id;  /* or 0, and then it goes by its text */
	uint32_t pid; /* of a thread or a process */
	enum form form;
	bool is_string; /* of str(), and no name or address */
};

typedef ARRAY(struct label) labels_t;

struct label label_of_task(enum split kind, const char *comm, uint32_t pid, uint32_t tid);
struct label label_of_cpu(uint64_t cpu);
struct label label_of_number(uint64_t number, bool is_signed);
/* Takes the text. NULL is a value that could not be read. */
struct label label_of_text(char *text);
/* Its text, in quotes if it could be taken for something else. The caller frees it. */
char *label_spell(const struct label *label);

labels_t labels_copy(const labels_t *labels);
labels_t labels_of_values(const labels_t *labels);
int labels_compare(const labels_t *a, const labels_t *b);
/* "worker 71, cpu 3". The caller frees it. */
char *labels_join(const labels_t *labels);
void labels_free(labels_t *labels);
