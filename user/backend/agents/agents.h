/* Puts an agent into a command or a running process, and knows what it has found there. */
#pragma once

#include "backend/backend.h"

struct agents;

/* Those that return a number or a pointer report why they fail. */
struct agents *agents_new(enum language language, bool only_lists);
void agents_free(struct agents *agents);

/* `fds` are those of an arena and of its orders. */
int agents_expect_command(struct agents *agents, const int fds[2], struct strings *environment);
int agents_enter(struct agents *agents, const int fds[2], const struct program *program);

/*
 * Adds notes on what is new. Returns false once a pattern is known to match nothing, or with `last`
 * if it has not, and says so.
 */
bool agents_check(struct agents *agents, const struct plan *plan, bool last);
/* The functions that match, so far, in order. They are the caller's. */
struct strings agents_matches(struct agents *agents, const struct plan *plan);
uint64_t agents_overhead(const struct agents *agents);
