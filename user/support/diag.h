/* Messages for standard error. They are escaped, so they may quote anything from a target. */
#pragma once

#include <stdbool.h>

#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

extern bool diag_verbose;

PRINTF(1) void note(const char *format, ...);

/* Returns -1, for `return fail(...)`. */
#define fail(...) (note(__VA_ARGS__), -1)

#define debug(...) (diag_verbose ? note(__VA_ARGS__) : (void)0)

/* strerror(), with the limit to raise where one is the cause. */
const char *error_text(int error);

/* While held, messages are only kept for diag_last(). Returns whether they were held. */
bool diag_hold(bool hold);
const char *diag_last(void);
