/* --fail-above: which figures of a comparison may rise, and by how much. */
#pragma once

#include "cli/changes.h"

/* Whether each figure that it is for has been judged. */
bool gate_is_decided(const struct pair *pair, const struct options *options);
/* Fails for a figure that has risen by more, and for a named function that cannot be judged. */
int gate_check(const struct pair *pair, const struct options *options);
