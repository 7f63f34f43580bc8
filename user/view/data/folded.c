/* Folded stacks, for flame graphs. */
#include <ctype.h>
#include <math.h>

#include "profile/tree.h"
#include "support/text.h"
#include "view/data/data.h"
#include "view/text/text.h"

/* flamegraph.pl would take a number at the end of a frame for a second count. */
char *folded_text(const char *frames)
{
	char *safe = text_for_terminal(frames);

	for (char *space = safe; (space = strchr(space, ' ')); space++)
		if (isdigit((unsigned char)space[1]) &&
		    strchr(";", space[1 + strspn(space + 1, "0123456789.")]))
			*space = '_';
	return safe;
}

void print_folded_frame(FILE *file, const char *name, bool first)
{
	SCOPED char *safe = folded_text(name);

	for (char *c = safe; (c = strchr(c, ';'));)
		*c = ':';
	fprintf(file, "%s%s", first ? "" : ";", safe);
}

void print_folded(FILE *file, const struct profile *profile)
{
	EACH (row, profile->rows) {
		const struct histogram *values = &row->values[shown_event(profile, 0)];
		SCOPED char *stack = row_stack(row), *safe = folded_text(stack);

		if (!isnan(histogram_statistic(values, SELF)))
			fprintf(file, "%s %.0f\n", safe, histogram_statistic(values, SELF));
	}
}
