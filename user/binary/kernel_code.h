/* The running kernel as an object, for probes inside its functions. */
#pragma once

#include "binary/object.h"

/* It has the symbols of kallsyms, and no file. */
struct object *kernel_object(void);
/* The same code with the symbols and lines of its vmlinux, or NULL if that is not installed. */
struct object *kernel_debug_object(void);
/* Lasts until the next call. NULL if /proc/kcore does not give it. */
const uint8_t *kernel_code(struct range range);
