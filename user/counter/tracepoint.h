/* The kernel's tracepoints, as events. */
#pragma once

#include <linux/perf_event.h>
#include <stdio.h>

#include "support/text.h"

/*
 * For "syscalls:sys_enter_write". Returns 0 or an errno, which is ENOENT if there is no such one.
 */
int tracepoint_find(const char *name, struct perf_event_attr *attr);

/* The names that match a glob. */
struct strings tracepoints_list(const char *pattern);
/* The file that describes its record, or NULL. */
FILE *tracepoint_open_format(const char *name);

/* These have a record of their arguments, and cannot be attached to as raw tracepoints. */
static inline bool tracepoint_is_system_call(const char *name)
{
	return starts_with(name, "syscalls:");
}
