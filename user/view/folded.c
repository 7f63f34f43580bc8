/* Folded stacks, for flame graphs. */
#include <inttypes.h>

#include "profile/tree.h"
#include "support/text.h"
#include "view/report.h"

char *row_stack(const struct row *row)
{
	char *stack = tree_path(row->key.callers ?: "", row->subject->name);

	stack[strlen(stack) - 1] = '\0';
	for (char *c = stack; *c; c++)
		*c = *c == ';' ? ':' : *c == *PATH_MARK ? ';' : *c;
	return stack;
}

void print_folded(FILE *file, const struct profile *profile)
{
	EACH (row, profile->rows) {
		const struct histogram *values = &row->values[shown_event(profile, 0)];
		SCOPED char *stack = row_stack(row), *safe = text_for_terminal(stack);

		if (values->count)
			fprintf(file, "%s %" PRIu64 "\n", safe, histogram_self(values));
	}
}
