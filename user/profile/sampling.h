/* Where a run's samples fell, and where its threads blocked: by function, by line and by stack. */
#pragma once

#include "profile/explanation.h"

/* Amounts are in ns, or in counts of the sampled event. */
struct sampled_line {
	char *file;	       /* with no line, the symbol that `offset` counts from */
	uint32_t line;	       /* or 0, for a block or a call */
	uint64_t offset, size; /* of that */
	char *source;	       /* or NULL */
	uint64_t amount, self; /* the first with what it calls, and with its blocked time */
};

/* Its inlined copies are a function of their own, unless it is annotated. */
struct sampled_function {
	char *name, *object;
	char *file;    /* that declares it, or NULL */
	uint32_t line; /* there */
	bool inlined, kernel, annotated;
	uint64_t self, total;
	uint64_t blocked, self_blocked;	  /* ns. The second includes the system's code under it */
	int64_t calls;			  /* or -1 */
	ARRAY(struct sampled_line) lines; /* in the order of the source */
	struct object *handle; /* with its address, while the run lasts and if it can be probed */
	uint64_t address;
	uint64_t last_seen;
	size_t index; /* once tidied */
};

struct sampled_stack {
	enum state state;
	uint64_t amount;
	size_t count;
	struct sampled_function *frames[]; /* innermost first */
};

struct sampling {
	char *event; /* or NULL for time */
	char *scope; /* the words of a command line that measure the same processes, or NULL */
	uint64_t samples, total, blocked;
	uint64_t idle_threads;			    /* whose blocked time is left out */
	ARRAY(struct sampled_function *) functions; /* most self first, once tidied */
	ARRAY(struct sampled_stack *) stacks;	    /* likewise, for each state */
	struct htab *function_index, *stack_index;
	uint64_t additions;
};

/* One frame of a sample. Only the names and places in these are read. */
struct sampled_frame {
	struct sampled_function function;
	struct sampled_line line; /* its file is NULL if nothing is known */
};

typedef ARRAY(const struct sampled_frame *) sampled_frames_t;

#define PLAIN_CALL "call" /* as a line's source, until a sample shows where it leads */

struct sampling *sampling_new(const char *event, const char *scope);
void sampling_free(struct sampling *sampling);

/* These find one with the same name or place, or else add it with no amounts. */
struct sampled_function *sampling_function(struct sampling *sampling,
					   const struct sampled_function *like);
struct sampled_line *sampled_line(struct sampled_function *function,
				  const struct sampled_line *like);

/* The innermost frame comes first. */
void sampling_add(struct sampling *sampling, enum state state, uint64_t amount,
		  const sampled_frames_t *frames);
/* This changes no function's figures. */
void sampling_add_stack(struct sampling *sampling, enum state state, uint64_t amount,
			struct sampled_function *const *frames, size_t count);
/* Adds the figures of a function that is of another sampling, or of none. */
struct sampled_function *sampling_add_function(struct sampling *sampling,
					       const struct sampled_function *from);
void sampling_merge(struct sampling *into, const struct sampling *from);
void sampling_tidy(struct sampling *sampling);

/* What the shares of its lines are of. */
uint64_t sampled_whole(const struct sampling *sampling, const struct sampled_function *function);
/* Whether it is the user's to change, and not the kernel's or a standard library's. */
bool sampled_is_own(const struct sampled_function *function);
/* The innermost such frame, or else the innermost of those that come nearest to it. */
struct sampled_function *sampled_owner(struct sampled_function *const *frames, size_t count);
bool sampling_annotates(const struct sampling *sampling);

/* Code with no symbol is called "[libz.so.1]", or by its address as in "libz+0x4a20". */
static inline bool sampled_has_name(const struct sampled_function *function)
{
	return *function->name != '[' && !strstr(function->name, "+0x");
}

static inline const char *sampling_unit(const struct sampling *sampling)
{
	return sampling->event ? "count" : "ns";
}

/* sampled_sources.c: gives a function all of its lines, with their text, if its file can be read.
 */
void sampled_read_source(struct sampled_function *function);
/* The same for those that are annotated or have much of the time. */
void sampling_read_sources(struct sampling *sampling);

/* sampled_tree.c */
struct sampled_node {
	const struct sampled_function *function; /* NULL in the root */
	uint64_t amount, self;
	ARRAY(struct sampled_node *) children; /* largest first */
};

/* If it `folds`, a function that is under itself is merged into its outermost call. */
struct sampled_node *sampling_tree(const struct sampling *sampling, enum state state, bool folds);
/* What a function calls, from wherever it is called. The root is the function itself. */
struct sampled_node *sampling_callees(const struct sampling *sampling,
				      const struct sampled_function *function);
void sampled_node_free(struct sampled_node *node);
