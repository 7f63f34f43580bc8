/* One row of a stream: a call, or an occurrence of an event. */
#pragma once

#include "profile/profile.h"
#include "records.h"

struct step {
	uint64_t time;
	const struct branch *branch;
	bool taken;
	const char *goal; /* of an indirect one */
};

struct traced_call {
	const struct call_record *record;
	const struct subject *subject;
	struct strings stack;
	ARRAY(struct step) path;
	uint64_t lost_steps;
	shown_list_t shown;
	struct delays delays;
	bool outermost;	  /* of its thread's measured calls */
	uint64_t tree;	  /* the same for a row and for what it has inside */
	const char *wait; /* the kernel's function in which a thread has blocked, or NULL */
	const struct call_tree *inside; /* or NULL */
};

static inline void traced_call_free(struct traced_call *call)
{
	shown_free(&call->shown);
	strings_free(&call->stack);
}

static inline struct origin origin_of_call(const struct call_record *record)
{
	struct origin origin = { record->start, record->pid, record->tid, record->cpu,
				 record->row };

	memcpy(origin.comm, record->comm, sizeof(origin.comm));
	return origin;
}

/* Some time that a thread spent in one state. A sample has no length. */
struct slice {
	enum state state;
	uint32_t tid; /* or a goroutine's id, as the `tree` of its calls has it */
	uint64_t start, ns;
	const struct named_stack *stack; /* or NULL */
	struct task_name other;
	const struct named_stack *waker; /* or NULL */
	const char *lock;		 /* or NULL. The same text is the same pointer */
};

struct occurrence {
	const struct event_record *record;
	const struct subject *inside; /* or NULL */
	const char *event, *symbol, *object;
};

/* Samples that fell in one function. */
struct hot_spot {
	char *name, *object;
	uint64_t address; /* of the function as linked, or 0 if it has no symbol */
	uint64_t samples;
	struct object *handle; /* for probing it; NULL in the kernel */
};

typedef ARRAY(struct hot_spot) hot_spots_t;
