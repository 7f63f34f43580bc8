/* Whose calls count. */
#pragma once

#include "resolve/resolve.h"
#include "run/request.h"

/* Adds the processes of -p and -t, each once, and their programs. */
int scope_add_processes(const struct request *request, struct resolver *resolver,
			pids_t *processes);
/* The caller frees it. */
char *cgroup_folder(const char *name);
