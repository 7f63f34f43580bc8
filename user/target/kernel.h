/* The functions of the running kernel and its modules. */
#pragma once

#include "target/functions.h"
#include "target/target.h"

/* Read once. Where the kernel hides addresses, they are only in order. */
const struct symbols *kernel_symbols(void);
bool kernel_hides_addresses(void);

/* Fills in the target's sites. Returns NULL, or why the function cannot be probed. */
const char *kernel_place(struct target *target, const struct function *function);

/* A function that does next to nothing, and that a system call runs. */
#ifdef __x86_64__
#define KERNEL_CALIBRATION_FUNCTION "__x64_sys_sched_get_priority_min"
#else
#define KERNEL_CALIBRATION_FUNCTION "__arm64_sys_sched_get_priority_min"
#endif

int kernel_calibration_target(struct target *target);
