/* The names of JIT code, from the /tmp/perf-PID.map that a runtime writes for perf. */
#pragma once

#include <sys/types.h>

#include "binary/symbols.h"

struct perf_map {
	ARRAY(struct symbol) symbols; /* by address; `unit` counts the lines, as a later one wins */
	off_t read;
	uint64_t read_at, longest;
};

/* NULL if the address has none. It lasts as long as the map. */
const char *perf_map_name(struct perf_map *map, pid_t pid, uint64_t address);
void perf_map_free(struct perf_map *map);
