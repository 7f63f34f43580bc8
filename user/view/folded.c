/* Folded stacks, for flame graphs. */
#include <inttypes.h>

#include "profile/tree.h"
#include "support/text.h"
#include "view/report.h"

char *row_stack(const struct row *row)
{
	SCOPED char *labels = labels_join(&row->labels);
	SCOPED char *root = *labels ? tree_path("", labels) : xstrdup(""),
		    *above = concat(root, row->parent ?: "", NULL);
	char *stack = tree_path(above, row->subject->name);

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
