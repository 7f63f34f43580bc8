/* All of a run's expressions, and the formulas that they become at each of its entries. */
#pragma once

#include "process/symbolizer.h"
#include "profile/occurrence.h"
#include "value/compile.h"

/* As the options have them. */
struct query_words {
	struct strings conditions, shown;
	const char *per, *key;
	bool arguments;
};

/* One of --by or of --show. */
struct output_value {
	char *name;
	struct compiled compiled; /* its slot is 0 where it is not known */
	bool is_label;
};

struct binding {
	struct formula formula;
	ARRAY(struct output_value) outputs;
	unsigned words; /* that the function's arguments take, */
	bool on_stack;	/* or else not all are in registers */
	bool ends_span;
};

/* An expression that was not given has no root. */
struct query {
	struct expression where, per, keys[2];
	ARRAY(struct expression) by, show;
	bool arguments;
	bool mistaken; /* an error was the user's */
	struct types types;
	struct symbolizer *symbolizer;	/* for sym() */
	ARRAY(struct binding) bindings; /* a site's `formula` counts them from 1 */
};

/* Where names are looked up. */
struct name_scope {
	const struct signature *signature;
	const struct parameter *result; /* what `retval` is, if not the signature's own */
	unsigned pushed;
	const struct expression *key; /* or NULL */
	bool key_is_late;	      /* it may use the signature's own result */
	bool only_key, kernel;
	bool only_arguments; /* of a callee, which no expression is about */
	bool ends_span;
};

/* The first thing that went wrong. */
struct flaw {
	struct mistake mistake;
	const struct expression *in;
	bool fatal;   /* or else a value is null */
	bool guessed; /* a type */
};

/* Reports what is wrong. The query is to be freed even then. */
int query_parse(struct query *query, const struct query_words *words, const struct splits *splits);
bool query_is_empty(const struct query *query);
bool query_shows(const struct query *query);
/* Whether it has sym(), and so needs its symbolizer. */
bool query_names_symbols(const struct query *query);
/* Returns the formula's number, or 0 if the flaw is fatal. */
uint32_t query_bind(struct query *query, struct name_scope scope, struct flaw *flaw);
bool query_reads_comm(const struct query *query);
bool query_is_late(const struct query *query);
/* Whether a call's row, or whether it counts, can be known only at its end. */
bool query_decides_late(const struct query *query);
/* Forgets all that it has taken from objects. */
void query_unbind(struct query *query);
void query_free(struct query *query);

/* reading.c: what a back end has found, as plain data. These trust nothing in their input. */
labels_t query_labels(const struct query *query, const struct given *given);
void query_show(const struct query *query, const struct given *given, struct traced_call *call);
/* For a back end whose OP_PROCESS cannot know the id that funcstat sees. */
void query_set_process(const struct query *query, struct given *given, pid_t pid);
