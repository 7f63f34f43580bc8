/* The rows of `trace` and `events`, as they come. */
#pragma once

#include <stdio.h>

#include "profile/occurrence.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_CHROME,
	FORMAT_FOLDED,
	FORMAT_HTML,
	FORMAT_MARKDOWN,
};

struct row_printer {
	FILE *file;
	enum format format;
	const struct profile *run; /* for its events and its start */
	bool calls, stacks;
	bool arguments;		/* which differ from function to function, and so share a column */
	struct strings columns; /* the expressions that every call has */
	uint64_t rows, slices;
	struct splay_tree_s *quoted; /* names as JSON has them */
};

void rows_begin(struct row_printer *printer);
/* Of the calls inside a row, only a timeline takes any by itself. */
void rows_print_call(struct row_printer *printer, const struct traced_call *call);
void rows_print_occurrence(struct row_printer *printer, const struct occurrence *occurrence);
void rows_free(struct row_printer *printer);
void rows_end(struct row_printer *printer, uint64_t lost, uint64_t throttled);
