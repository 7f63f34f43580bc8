/* The running kernel as an object, for probes inside its functions. */
#pragma once

#include "decode/insn.h"
#include "sites/target.h"

/* It has the symbols of kallsyms, and no file. */
struct object *kernel_object(void);
/* The same code with the symbols and lines of its vmlinux, or NULL if that is not installed. */
struct object *kernel_debug_object(void);
/* Lasts until the next call. NULL if /proc/kcore does not give it. */
const uint8_t *kernel_code(struct range range);
/* Corrects what was decoded as if it were user code. */
void kernel_reread(struct object *kernel, struct insn *insn);
/* Turns sites that were placed in one of those objects into kprobes. Returns NULL, or why not. */
const char *kernel_adopt(struct target *target);
