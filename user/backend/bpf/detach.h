/* Closes links. Each close waits for the kernel's readers, so many are closed at once. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

void links_close(const int *links, size_t count);
/* Returns at once. `busy` is set until they are closed. */
void links_close_later(const int *links, size_t count, atomic_bool *busy);
/*
 * Shows progress if it is slow, and goes on in the background if funcstat is ended meanwhile. It
 * does so from the start with probes that are `spent`: in no process that still runs.
 */
void links_close_all(const int *links, size_t count, bool spent);
