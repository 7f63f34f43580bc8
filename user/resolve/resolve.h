/* Turns what the user wrote into targets. */
#pragma once

#include <stdint.h> /* which the next one needs */

#include <libiberty/splay-tree.h>

#include "binary/inlined.h"
#include "decode/code.h"
#include "process/program.h"
#include "resolve/functions.h"
#include "resolve/spec.h"
#include "sites/target.h"
#include "value/query.h"

/* The functions that calls can be in, by their entries and by the jumps that lead to them. */
struct tails {
	splay_tree by_entry, by_jump;
	ARRAY(struct tail_function *) functions;
};

/* A function or an indirect call that --callees has come to. */
struct callee {
	struct object *object;
	uint64_t address;
	unsigned level; /* the least at which its calls have been followed */
	bool indirect, is_target;
};

struct callees {
	ARRAY(struct callee) known;
	ARRAY(struct callee) opened; /* those whose calls have been followed during the run */
	size_t targets;
	struct strings unfollowed, refused; /* that no note has yet */
};

/* Whatever gives functions their sites. Its functions return NULL, or why they cannot. */
struct placer {
	/* The code is NULL in the kernel, whose functions have their sites already. */
	const char *(*place)(void *context, struct target *target,
			     const struct function_code *code);
	/* For a function that only tail calls lead to. */
	const char *(*place_exits)(void *context, struct target *target,
				   const struct function_code *code);
	/* For a span, which has its sites already. */
	const char *(*place_span)(void *context, struct target *target);
	void *context;
	const char *verb, *participle; /* for messages */
	const char *no_spans;	       /* why it takes only whole functions, or NULL */
	bool follows_indirect;	       /* calls */
};

struct resolver {
	struct placer placer;
	struct catalog catalog;
	programs_t programs;   /* of -p, -t or the command */
	struct query *query;   /* or NULL if the run has no expression */
	struct object *within; /* where the text at hand is looked up, whatever it says; or NULL */
	bool only_programs;    /* no other process will be measured */
	bool has_spans;
	bool apart;	   /* each target's probes come off by themselves, so they share no sites */
	bool counters;	   /* more than time is measured */
	bool waits;	   /* are followed: where a call does not run */
	bool counts_jumps; /* the CPU counts or records branches */
	enum {
		BRANCHES_IGNORED,
		BRANCHES_PROBED,
		BRANCHES_BY_HARDWARE
	} branches;
	struct strings inside; /* texts of what counts only inside a target. They are not its own */
	unsigned callees;      /* how many levels of them to add */
	struct strings notes;  /* what a reader of the results should know */
	struct tails tails;
	struct callees found_callees;
};

/* What a target matches in one object, or in the kernel. */
struct found {
	struct object *object;
	struct functions functions;
	inlined_list_t inlined;
};

typedef ARRAY(struct found) found_list_t;

typedef ARRAY(struct object *) objects_t;

/* What a target's object can mean. Reports why, if there is none. The caller frees the list. */
objects_t resolver_objects_named(struct resolver *resolver, const char *name);
/* Those, or all the programs' objects if the spec names none. */
objects_t resolver_objects_for(struct resolver *resolver, const struct spec *spec);

/* Reports why, if it finds nothing. */
int resolver_look_up(struct resolver *resolver, const char *text, found_list_t *found);
void found_free(found_list_t *found);

/* Adds the program of a running process, unless one has the same executable. */
void resolver_add_descendant(struct resolver *resolver, pid_t pid);
/* To be called once the programs are known, and whether sites go only into those. */
void resolver_judge_programs(struct resolver *resolver, bool confined);

/* The program that has loaded the object, else the first, else one with no objects. */
const struct program *resolver_program_of(const struct resolver *resolver,
					  const struct object *object);

/* Decodes all of a user function's code. Returns NULL, or why it has none to probe. */
const char *resolver_decode(const struct resolver *resolver, const struct function *function,
			    struct function_code *code);

/* Fills in a target. Returns NULL, or why the function cannot be probed. */
const char *resolver_make_target(struct resolver *resolver, struct object *object,
				 const struct function *function, bool named,
				 struct target *target);

/* The same, for one symbol without its clones. */
const char *resolver_make_target_of(struct resolver *resolver, struct object *object,
				    const struct symbol *symbol, bool named, struct target *target);

/* The same, for the function that begins at an address. */
const char *resolver_make_target_at(struct resolver *resolver, struct object *object,
				    uint64_t address, bool named, struct target *target);

/* Adds the target of a spec that is not of SPEC_FUNCTIONS. */
int resolver_add_span(struct resolver *resolver, const struct spec *spec, struct targets *targets);

int resolver_add_tracepoints(const struct spec *spec, struct targets *targets);

/* Adds the target of a span from one function to another. */
int resolver_add_between(struct resolver *resolver, const struct spec *spec,
			 struct targets *targets);
/* Refuses a function that bounds such a span and is in another target too. */
int resolver_check_bounds(const struct targets *targets);
/* Gives each entry its formula. A glob goes on without the functions that can have none. */
int resolver_bind_values(struct resolver *resolver, struct targets *targets);

/* Whether inlined calls are to be measured: those of a name are, and not those of a wide glob. */
bool found_wants_inlined(const struct found *found);
/* Adds the inlined calls to the targets from `first` on, or gives them targets of their own. */
int resolver_add_inlined(struct resolver *resolver, const struct found *found,
			 struct targets *targets, size_t first);
/* Adds a target for each function that the texts match, or those of the resolver's `inside`. */
int resolver_add(struct resolver *resolver, const struct strings *texts, struct targets *targets);
/* A text, and the one object to look it up in or NULL. */
struct lookup {
	const char *text;
	struct object *within;
	bool optional; /* it need give no target */
	bool inside;   /* its targets count only inside others */
};

typedef ARRAY(struct lookup) lookups_t;

int resolver_add_lookups(struct resolver *resolver, const lookups_t *lookups,
			 struct targets *targets);
/* Says if another object's function of that name is the one that the loader binds calls to. */
void resolver_note_rival(struct resolver *resolver, const found_list_t *list,
			 const struct found *found);
/* Adds the bodies of those that are Rust's async functions, as they only make a future. */
void resolver_add_bodies(struct resolver *resolver, struct found *found);
void resolver_note_folded_aliases(struct resolver *resolver, const struct target *first,
				  size_t count);
void resolver_add_callees(struct resolver *resolver, struct targets *targets);
/*
 * The same for a function that an indirect call at that level has gone to, but not itself. Returns
 * whether its callees are known.
 */
bool resolver_add_callees_of(struct resolver *resolver, struct object *object, uint64_t address,
			     unsigned level, struct targets *targets);
/* Notes the calls that were not followed, since the last time. */
void resolver_note_callees(struct resolver *resolver);
/* Adds the sites at which the targets' tail calls end. It comes last. */
void resolver_follow_tails(struct resolver *resolver, struct targets *targets);
/* The functions that have sites only because a tail call can lead to them. */
size_t tails_count_others(const struct tails *tails);
void tails_free(struct tails *tails);
void resolver_free(struct resolver *resolver);
