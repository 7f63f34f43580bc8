/* The kernel's tracepoints, as events. */
#pragma once

#include <linux/perf_event.h>

/*
 * For "syscalls:sys_enter_write". Returns 0 or an errno, which is ENOENT if there is no such one.
 */
int tracepoint_find(const char *name, struct perf_event_attr *attr);
