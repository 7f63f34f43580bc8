/* Sites in the kernel. These return NULL, or why there can be none. */
#pragma once

#include "sites/target.h"

/* `pieces` are the function's own symbol and its clones. */
const char *kernel_place(struct target *target, const struct symbol *own,
			 const symbol_list_t *pieces);
/* Turns the sites of a span that was placed in a kernel object into kprobes. */
const char *kernel_adopt(struct target *target);
