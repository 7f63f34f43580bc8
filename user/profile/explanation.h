/* A function's slow calls beside its typical ones. */
#pragma once

#include "profile/labels.h"
#include "records.h"

enum state {
	RUNNING,
	WAITING, /* for a CPU */
	BLOCKED,
	STATES
};

enum group_kind {
	SLOW,
	TYPICAL,
	GROUPS
};

enum {
	SLOWEST = 10
};

extern const char *const state_names[STATES], *const group_names[GROUPS];

struct named_stack {
	struct strings frames; /* innermost first */
	size_t kernel;	       /* how many of them are the kernel's */
	bool in_probe;	       /* the kernel was handling one, whose frames are left out */
};

struct stack_time {
	enum state state;
	struct named_stack stack;
	uint64_t ns;
	/* The thread that ended most of a block, or had the CPU for most of a wait; or NULL. */
	char *other;
	uint32_t other_pid, other_tid;
	uint64_t other_ns;
	/* For that time: the waker's stack, and the futex's symbol or address. Either may be none.
	 */
	struct named_stack waker;
	char *lock;
};

struct group_sums {
	uint64_t calls, ns[STATES];
	uint64_t events[MAX_VALUES],
		counts[MAX_VALUES]; /* the second of the calls that have each */
};

struct group {
	struct group_sums sums;
	ARRAY(struct stack_time) stacks; /* largest first, once tidied */
};

/* One of a call's values. */
struct shown {
	char *name;
	struct label value;
	bool is_label; /* of --by */
};

typedef ARRAY(struct shown) shown_list_t;

struct slow_call {
	struct call_record record;
	uint64_t ns[STATES];
	shown_list_t shown;
};

struct explanation {
	uint64_t threshold; /* the least time of a slow call */
	struct group groups[GROUPS];
	ARRAY(struct slow_call) slowest;
	uint64_t dropped_calls;
};

int named_stack_compare(const struct named_stack *a, const struct named_stack *b);
shown_list_t shown_copy(const shown_list_t *list);
void shown_free(shown_list_t *list);
void group_sums_add(struct group_sums *into, const struct group_sums *from);
/* Copies it. The group is to be tidied afterwards. */
void group_add_stack(struct group *group, const struct stack_time *stack);
void group_tidy(struct group *group);
/* Copies the call, if it is among the slowest. */
void explanation_offer(struct explanation *explanation, const struct slow_call *call);
void explanation_merge(struct explanation *into, const struct explanation *from);
void explanation_free(struct explanation *explanation);
