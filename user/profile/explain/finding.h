/* What sets a function's slow calls apart. */
#pragma once

#include "profile/explanation.h"

/* One stack, with its time in a call of each group. */
struct difference {
	const struct stack_time *stack;
	double ns[GROUPS];
};

typedef ARRAY(struct difference) differences_t;

/* The names are the explanation's, and any may be NULL. */
struct finding {
	enum state state;
	const char *function, *caller;
	const char
		*kernel; /* the way in which that function has entered it, if that took the time */
	const char *other, *lock;
	const char *releaser;  /* the function from which the waker ended the block */
	bool signalled;	       /* and did not release a lock */
	double shares[GROUPS]; /* of their time that they spend so */
};

/* Those that take longer in a slow call, the most first. The caller frees the list. */
differences_t explanation_differences(const struct explanation *explanation);
/* Expects a slow call. */
struct finding explanation_finding(const struct explanation *explanation);
double group_mean(const struct group *group, uint64_t sum);
