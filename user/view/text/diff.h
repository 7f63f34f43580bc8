/* The forms in which a comparison is printed. */
#pragma once

#include "profile/compare/compare.h"
#include "view/format.h"

/* "+20.1%", or between figures that are noise only the direction, if that is known. */
struct figure format_change(const struct change *change);
/* One of its two figures, with its mark. */
struct figure format_side(const struct change *change, enum side side, const char *unit);

/* The caller frees these. The first is the function, with any values. */
char *comparison_title(const struct comparison *comparison);
/* "parse: 9.8% faster (8.9% to 10.6%), 118ns to 106ns" */
char *comparison_sentence(const struct comparison *comparison);
/* The sentences that lead a report: on the first event, and of many functions those that have
 * changed. */
struct strings comparison_findings(const comparisons_t *comparisons);
/* What the verdicts rest on. */
char *comparison_method(const comparisons_t *comparisons);

void print_diff(FILE *file, const comparisons_t *comparisons, const struct style *style);
void print_diff_markdown(FILE *file, const comparisons_t *comparisons);

/* Bins that hold the calls of both. The caller frees them. */
bins_t comparison_bins(const struct comparison *comparison, unsigned most);
/* The share of one side's calls that a bin has. */
double comparison_share(const struct comparison *comparison, enum side side, const struct bin *bin);
