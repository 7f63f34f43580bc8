/* The BTF of the running kernel and its modules. */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

/* With NULL, that of the kernel itself. Types point into it, so it stays until funcstat ends. */
const struct btf *kernel_btf(const char *module);

/* Where a variable is in each CPU's area, or -1. */
int64_t per_cpu_offset(const char *name);
