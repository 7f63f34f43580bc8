/* Works out from the options what is measured, and for whom. */
#pragma once

#include "cli/options.h"
#include "resolve/resolve.h"

/* Time, and the events that were asked for or the default ones. */
int choose_events(const struct options *options, struct events *events);
/* The defaults of hooks: those that a thread can read with no system call. */
void add_register_events(const struct options *options, struct events *events);
void add_default_events(const struct options *options, struct events *events,
			struct strings *notes);
int choose_minimums(const struct options *options, const struct events *events, uint64_t *minimums);

/* The processes of -p and -t, each once, and their objects. */
int choose_processes(const struct options *options, struct resolver *resolver, pids_t *processes);

/* Gives a descriptor, or -1. */
/* Adds its program, unless a process of the same executable has. */
void add_descendant(struct resolver *resolver, pid_t pid);
char *cgroup_folder(const char *name);
int open_cgroup(const char *name);
int check_cpus(const cpu_set_t *cpus);
