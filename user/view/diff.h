/* The forms in which a comparison is printed. */
#pragma once

#include "profile/compare.h"
#include "view/format.h"

/* "+20.1%" */
struct figure format_change(const struct change *change);
/* The function, with any values. The caller frees it. */
char *comparison_title(const struct comparison *comparison);
void print_diff(FILE *file, const comparisons_t *comparisons, const struct style *style);
void print_diff_json(FILE *file, const comparisons_t *comparisons);
void print_diff_csv(FILE *file, const comparisons_t *comparisons);
