/* A saved run as one page that needs nothing else. */
#pragma once

#include "profile/compare/shifts.h"
#include "view/format.h"

/* `changes` may be NULL. */
void print_html(FILE *file, const struct saved *run, const comparisons_t *changes);
/* The same for a sampled run. `shifts` may be NULL. */
void print_sampled_html(FILE *file, const struct profile *profile, const struct shifts *shifts);

/* Formats, and then escapes. */
__attribute__((format(printf, 2, 3))) void html_text(FILE *file, const char *format, ...);
/* The tag may have attributes. */
void html_element(FILE *file, const char *tag, const char *text);

/* sampled.c: the body of its page. */
void html_of_sampling(FILE *file, const struct profile *profile, const struct shifts *shifts);

/* tables.c */
void table_of_rows(FILE *file, const struct profile *profile, size_t v);
void table_of_changes(FILE *file, const comparisons_t *changes, const char *event);

/* charts.c */
void chart_histogram(FILE *file, const char *title, const struct histogram *histogram,
		     const struct measure *measure);
void chart_comparison(FILE *file, const struct comparison *comparison);
void chart_heat_map(FILE *file, const char *title, const struct saved *run, const struct row *total,
		    size_t v);
void chart_curve(FILE *file, const char *title, const struct row *rows, size_t count, size_t v,
		 const struct measure *measure);

/* flames.c */
void flames_of_tree(FILE *file, const struct profile *tree, size_t v);
void flames_of_group(FILE *file, const struct group *group, const char *name);
void flames_of_sampling(FILE *file, const struct sampling *sampling, enum state state,
			const struct shifts *shifts);
