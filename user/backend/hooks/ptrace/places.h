/* Where the threads of a stopped process will go on: now, and when their signal handlers return. */
#pragma once

#include "backend/hooks/ptrace/tracee.h"

/* Returns the address to go on at in place of `address`, which can be the same. */
typedef uint64_t place_mover(void *context, uint64_t address);

/* Returns false if a thread could not be moved. */
bool places_move(struct tracee *tracee, place_mover *move, void *context);

/*
 * Finds a word that each thread has at the same distance from its thread pointer, and that holds
 * its id if there is such a one. Returns false if a thread has no such pointer.
 */
bool places_find_id(const struct tracee *tracee, pid_t own_pid, int32_t *offset);
