/* The forms of a profile that people read in a terminal. */
#pragma once

#include "profile/occurrence.h"
#include "view/format.h"

void print_table(FILE *file, const struct profile *profile, const struct style *style);
void print_histograms(FILE *file, const struct profile *profile, const struct style *style);

void print_markdown(FILE *file, const struct profile *profile);
void print_branches(FILE *file, const struct profile *profile, const struct style *style);

/* Parts of those, which other views use too. */
/* What one of them prints, without colour. The caller frees it. */
char *text_of(const struct profile *profile,
	      void (*print)(FILE *, const struct profile *, const struct style *), int width);
void print_heading(FILE *file, const struct profile *profile, const struct style *style);
void print_footnotes(FILE *file, const struct profile *profile, const struct style *style);
void print_estimates(FILE *file, const struct profile *profile, const struct style *style);
void print_losses(FILE *file, const struct profile *profile, const struct style *style);
void print_histogram(FILE *file, const struct row *row, size_t v, const struct measure *measure,
		     const struct style *style, unsigned most_bins);
/* Prints the rows of one function that differ only in their sizes, and gives how many those are. */
size_t print_curve(FILE *file, const struct profile *profile, const struct row *first,
		   const struct style *style);
size_t curve_length(const struct profile *profile, const struct row *first);
/* "write by log2(count)". The caller frees it. */
char *curve_title(const struct profile *profile, const struct row *first);
void print_bar(FILE *file, double columns, bool unicode);

/* 'count=512 str(path)="/etc/hosts"'. The caller frees it. */
char *spell_shown(const shown_list_t *list);
void print_call_tree(FILE *file, const struct profile *run, const struct traced_call *call);
void print_path(FILE *file, const struct traced_call *call);
/* "+0x1c" */
struct figure format_offset(int64_t offset);
bool branches_are_exact(const struct profile *profile);
bool has_several_objects(const struct profile *profile);

/* Whether a text report shows the row. A glob can match thousands that are never called. */
bool is_worth_showing(const struct profile *profile, const struct row *row);
