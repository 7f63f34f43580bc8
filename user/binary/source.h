/* Source files, where debug information says that they are. */
#pragma once

#include "support/array.h"

/* The caller frees it. */
char *source_path(const char *folder, const char *file);
/* Its lines, without their ends. None if it cannot be read. */
struct strings source_read(const char *path);
