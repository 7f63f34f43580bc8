/* The longest that a running process has been held, in ns. */
#pragma once

#include <stdint.h>
#include <sys/param.h>

struct pauses {
	uint64_t whole;
	uint64_t one_thread; /* while the others ran, which on busy CPUs keep it waiting */
};

static inline struct pauses longer_pauses(struct pauses a, struct pauses b)
{
	return (struct pauses){ MAX(a.whole, b.whole), MAX(a.one_thread, b.one_thread) };
}
