/* Processes, their threads and their descendants, from /proc. Lists are the caller's to free. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "support/array.h"

typedef ARRAY(pid_t) pids_t;

bool pids_have(const pids_t *pids, pid_t pid);
/* The positive numbers that name the entries of a folder in /proc. */
pids_t ids_in(const char *path);

pids_t processes_all(void);
/* Parents before their children. funcstat itself and its children are left out. */
pids_t processes_below(const pids_t *ancestors);

/*
 * A thread that still runs. Once the first has ended, /proc knows nothing under the process's id.
 */
pid_t process_live_thread(pid_t pid);
pids_t process_threads(pid_t pid);
bool thread_is_running(pid_t tid);
/* With all its threads. It may still be a zombie. */
bool process_has_ended(pid_t pid);

/* The id that a thread has in its own pid namespace. */
pid_t own_id(pid_t tid);
