/* Prints a profile in the form that the options ask for. */
#pragma once

#include "cli/options.h"

void report_print(FILE *file, const struct options *options, struct profile *profile);
