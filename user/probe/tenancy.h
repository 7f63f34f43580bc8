/* funcstat's hold on an arena of libfuncstat. The program can write anything to it at any time. */
#pragma once

#include <sys/types.h>

#include "arena.h"

/* These report why they give NULL. */
struct arena *tenancy_of_process(pid_t pid);
/* Makes one that the processes started from now on will take. */
struct arena *tenancy_for_children(void);
void tenancy_end(struct arena *arena);
