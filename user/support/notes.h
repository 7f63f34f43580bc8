/* What a reader of the results should know: a sentence or two, and maybe a list behind them. */
#pragma once

#include "support/array.h"
#include "support/diag.h"

/* A note is one string, which the caller frees. */
PRINTF(2) char *note_with_list(const struct strings *items, const char *format, ...);

/* Its sentences, and then each item of its list. */
struct strings note_parts(const char *text);

/* The list goes to standard error too only with -v. */
void note_show(const char *text);
