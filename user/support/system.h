/* Small facts from the kernel. What is returned is the caller's to free. */
#pragma once

#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#include "support/diag.h"
#include "support/numbers.h"

#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

static inline void close_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

#define SCOPED_FILE __attribute__((cleanup(close_file))) FILE

/* CLOCK_MONOTONIC, which is also the BPF programs' clock. */
uint64_t now_ns(void);

/* Whether the kernel holds the CPUs' own clocks to run evenly, and to agree with each other. */
bool cpu_clock_is_steady(void);

/* A clock of CPU time, or 0 if its process is gone. */
uint64_t cpu_time_ns(clockid_t clock);

/* A file's first line, or NULL. */
PRINTF(1) char *read_line(const char *path_format, ...);

/* What follows "KEY:" in a file such as /proc/PID/status, or NULL. */
PRINTF(2) char *read_field(const char *key, const char *path_format, ...);

/* Whether a blocked signal is waiting. */
bool is_interrupted(void);
/* Parses "0,2-3". */
bool parse_cpus(const char *list, cpu_set_t *cpus);
void online_cpus(cpu_set_t *cpus);

/* Its name, or on arm64 its number; or NULL. */
char *cpu_model(void);

/* Where cgroup v2 is mounted, or NULL. */
char *cgroup_mount(void);
char *cgroup_path(uint64_t id);

/* Opens a path as a process with that root would. Returns an O_PATH descriptor, or -1. */
int open_in_root(const char *root, const char *path);
/* One that nobody can guess. */
struct figure random_name(void);
