/* Rows as a call tree. */
#pragma once

#include "profile/profile.h"

/* What the rows under that function have as their callers. The caller frees it. */
char *tree_path(const char *callers, const char *name);
size_t tree_depth(const struct row *row);
/* Puts each row before its callees, those with the most time first, and drops bare branches. */
void tree_order(struct profile *profile);
