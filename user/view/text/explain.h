/* The forms of explain's report. */
#pragma once

#include "view/format.h"

/* The answer, in a sentence or two. The caller frees it. */
char *explanation_sentence(const struct profile *profile, const struct row *row);
/* What follows it. */
void print_explanation_details(FILE *file, const struct profile *profile, const struct row *row,
			       const struct style *style);
void print_explanations(FILE *file, const struct profile *profile, const struct style *style);
