/* funcstat's hold on an arena of libfuncstat. The program can write anything to it at any time. */
#pragma once

#include <sys/types.h>

#include "arena.h"

/* These report why they give NULL. */
struct arena *arena_claim_process(pid_t pid);
/* Makes one that the processes started from now on will take. */
struct arena *arena_make_for_children(void);
void arena_release(struct arena *arena);
