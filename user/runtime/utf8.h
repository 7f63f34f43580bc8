/* Characters. This needs only libc, as libfuncstat has it too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Reads UTF-8 whatever the locale. Returns its length, or 0 if it is not valid. */
size_t text_decode(const char *text, unsigned *character);

/* C0, C1, and the ones that break or reorder a line. */
bool text_is_control(unsigned c);
