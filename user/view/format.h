/* Numbers and names for people. */
#pragma once

#include <stdio.h>

#include "profile/ratios.h"
#include "support/numbers.h"

struct style {
	int width;
	bool colour, unicode;
	bool whole_names; /* one that is too long gets a line of its own */
};

struct style style_of(FILE *file);

/* The escape sequence, or "" without colour. */
const char *paint(const struct style *style, const char *sequence);

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

/* At most 7 columns: "4.82us", "40,003", "1.20M". NAN is "-". */
struct figure format_value(double value, const char *unit);
/*
 * The same with its mark: if it lacks some calls ("?"), is a lower bound (">") or is noise ("~").
 */
struct figure format_statistic(const struct row *row, size_t v, enum statistic statistic,
			       const char *unit);
struct figure format_per_unit(const struct row *row, size_t v, const char *unit);
/* "4K .. <8K" for the label 4096 of log2(). */
struct figure format_size(const struct label *size);
struct figure format_ratio(double value, bool percent);
struct figure format_metric(const struct ratio *ratio, double value);

/* "2026-01-31T12:00:00.000Z", or "" for a run that was saved without its start. */
struct figure format_date(struct timespec start, uint64_t later_ns);

/* Prints escaped text, cut or padded to the width. */
void print_cell(FILE *file, const char *text, int width);

/* Prints escaped text as an indented paragraph. */
__attribute__((format(printf, 4, 5))) void print_wrapped(FILE *file, int width, int indent,
							 const char *format, ...);

/* The row's function, with its key. The caller frees it. */
char *row_title(const struct profile *profile, const struct row *row, bool with_object);
/* With a mark, if there can have been more. */
struct figure format_calls(const struct row *row);
/* "caller;callee", with any labels as a first frame. The caller frees it. */
char *row_stack(const struct row *row);
