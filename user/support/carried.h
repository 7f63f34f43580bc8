/* Files that funcstat carries inside itself, and that other processes have to load or run. */
#pragma once

#include <stddef.h>

/* Returns its path, or NULL after saying why. It stays there, under a name with its checksum. */
char *carried_place(const char *stem, const char *ending, const unsigned char *bytes, size_t size);
