/* The functions of the running kernel and its modules. */
#pragma once

#include "binary/symbols.h"

/* Read once. Where the kernel hides addresses, they are only in order. */
const struct symbols *kernel_symbols(void);
/* The other symbols, which a kernel without CONFIG_KALLSYMS_ALL lacks. */
const struct symbols *kernel_variables(void);
bool kernel_hides_addresses(void);

bool kernel_is_traceable(const char *name);
/* Why there must be no probe anywhere in the function, or NULL. */
const char *kernel_refusal(const struct symbol *symbol);
/* Whether no other function has that name. */
bool kernel_is_unique(const char *name);
