/* Whether a process's seccomp filters let it survive some system calls. */
#pragma once

#include <linux/filter.h>

#include "backend/hooks/ptrace/tracee.h"

struct named_call {
	long number;
	const char *name;
};

typedef ARRAY(struct named_call) named_calls_t;

/* Whether some arguments would make a filter do more than allow the call, or have it fail. */
bool filter_may_kill(const struct sock_filter *filter, size_t length, uint32_t arch, long number);

/* NULL, or the danger, to follow "its seccomp filter" and to be freed. */
char *seccomp_danger(struct tracee *tracee, const named_calls_t *calls);
