/* Prints a profile in the form that the options ask for. */
#pragma once

#include "cli/options.h"

void report_print(FILE *file, const struct options *options, struct profile *profile);
/* The same, to the place that they ask for. */
int report_write(const struct options *options, struct profile *profile);
/* Measures, and prints to the file or with NULL to that place. Gives the exit status. */
int report_run(const struct options *options, FILE *file);
