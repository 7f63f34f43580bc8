/* A saved run as one page that needs nothing else. */
#pragma once

#include "profile/compare.h"
#include "profile/saved.h"
#include "view/format.h"

/* `changes` may be NULL. */
void print_html(FILE *file, const struct saved *run, const comparisons_t *changes);

/* Formats, and then escapes. */
__attribute__((format(printf, 2, 3))) void html_text(FILE *file, const char *format, ...);
void chart_histogram(FILE *file, const struct histogram *histogram, const struct measure *measure);
void chart_heat_map(FILE *file, const struct saved *run, const struct row *total, size_t v);
void chart_flames(FILE *file, const struct profile *tree, size_t v);
void chart_curve(FILE *file, const struct row *rows, size_t count, size_t v,
		 const struct measure *measure);
