/* Strings that come from other people's files. What is returned is the caller's to free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/utf8.h"
#include "support/array.h"

/* Writes control characters and invalid UTF-8 as \xNN. */
char *text_for_terminal(const char *text);

/* Writes only invalid UTF-8 as \xNN, for formats that can quote control characters. */
char *text_as_utf8(const char *text);

/* In quotes, if a shell would read it otherwise. */
char *text_for_shell(const char *word);

int text_width(const char *text);

/* How many of its bytes fit into that many columns. */
size_t text_prefix(const char *text, int width);

/* Escapes the text and cuts its middle out, so that it takes at most `width` columns. */
char *text_fit(const char *text, int width);

/* "a, b, c and 4 more" */
char *text_join(const struct strings *items, size_t most);

/* Splits it at the commas that are outside parentheses and quotes, and trims the items. */
struct strings text_split_list(const char *text);

/* The ending of a noun that is counted. */
static inline const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

bool starts_with(const char *text, const char *prefix);
bool is_listed(const char *text, const char *const globs[]);

/* How many bytes they begin with alike. `b` may be NULL. */
size_t text_shared_length(const char *a, const char *b);
/*
 * Of `best`, which may be NULL, and `other`: the one that begins more like `name`, and is not it.
 */
const char *name_rival(const char *name, const char *best, const char *other);

/* The number of edits from one to the other. */
size_t text_distance(const char *a, const char *b);

/* Keeps the few candidates that are most like a word. */
struct suggestions {
	const char *word;
	struct strings best;
	size_t scores[4];
};

void suggestions_offer(struct suggestions *suggestions, const char *candidate);

/* " Did you mean a, b?" or "". Frees what was kept. */
char *suggestions_finish(struct suggestions *suggestions);
