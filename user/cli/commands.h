/* The commands. Each returns the exit status. */
#pragma once

#include "cli/options.h"

int command_stat(const struct options *options);  /* also hist, explain, profile and annotate */
int command_trace(const struct options *options); /* also events */
int command_branches(const struct options *options);
int command_top(const struct options *options);
int command_serve(const struct options *options);
int command_report(const struct options *options);
int command_diff(const struct options *options);
int command_compare(const struct options *options);
int command_list(const struct options *options);
int command_doctor(const struct options *options);
