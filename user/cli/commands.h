/* Each gives the exit status. */
#pragma once

#include "cli/options.h"

int run_report(struct options *options); /* stat and hist */
int run_stream(struct options *options); /* trace and events */
int run_explain(struct options *options);
int run_branches(struct options *options);
int run_serve(struct options *options);
int run_saved(struct options *options); /* report */
int run_diff(struct options *options);
int run_compare(struct options *options);
int run_top(struct options *options);
int run_list(struct options *options);
int run_doctor(struct options *options);
