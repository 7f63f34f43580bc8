/* funcstat's hold on an arena of libfuncstat. The program can write anything to it at any time. */
#pragma once

#include <sys/types.h>

#include "arena.h"

/* These report why they return NULL. */
struct arena *arena_claim_process(pid_t pid);
/* Makes one to hand out. The descriptors are of it and of its orders. */
struct arena *arena_make(struct arena_orders **orders, int fds[2]);
/* Has the processes that are started from now on take it. */
void arena_pass_to_children(const int fds[2]);
void arena_release(struct arena *arena);

/* Maps memory that has an `owner` where an arena does, or gives NULL. */
void *shared_map(int fd, size_t size);
/* Has the kernel clear that word when funcstat ends, however it does. */
void shared_watch(void *memory);
