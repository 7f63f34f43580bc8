/* How long the threads of some processes have run, and have waited for a CPU. */
#pragma once

#include <stdint.h> /* which the next one needs */

#include <libiberty/splay-tree.h>

#include "process/family.h"

struct cpu_times {
	uint64_t ran, waited;
};

/* A thread takes its figures with it when it ends, so they are read now and then. */
struct cpu_watch {
	pids_t processes;
	bool descendants;
	splay_tree threads; /* the struct cpu_times that each had last */
	struct cpu_times sampled;
	uint64_t cpu,
		ran; /* of whole processes: at the last reading, and since it was last taken */
	uint64_t due;
};

void cpu_watch_start(struct cpu_watch *watch);
/* A process that has ended can be read until it is reaped. */
void cpu_watch_read(struct cpu_watch *watch);
/* Returns the time of now_ns() at which to call it again. */
uint64_t cpu_watch_tend(struct cpu_watch *watch);
/* What has been added since the last time. */
struct cpu_times cpu_watch_take(struct cpu_watch *watch);
void cpu_watch_free(struct cpu_watch *watch);
