/* Prints a profile in the form that the options ask for. */
#pragma once

#include "cli/options.h"

/* `in_series` says that intervals come before the total. */
void print_profile(FILE *file, const struct options *options, struct profile *profile,
		   bool in_series);
