/* The inside of a call, as JSON or as Chrome's events. */
#pragma once

#include "profile/call_trees.h"
#include "view/data/rows.h"

/* Prints the members that a row gains for its tree, each after a comma. */
void nested_json_print(struct row_printer *printer, const struct call_tree *tree);
void nested_json_slice(struct row_printer *printer, const struct traced_call *inner);
void nested_json_free(struct row_printer *printer);
