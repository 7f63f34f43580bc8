/* Reads perf's records of executable mappings, forks, execs and exits. */
#pragma once

#include "counter/ring.h"
#include "process/program.h"

struct mapping_events {
	ARRAY(struct ring) rings;
	bool lost; /* some were */
};

/* Any of the functions may be NULL. */
struct mapping_reader {
	void (*mapped)(void *context, pid_t pid, const struct mapping *mapping);
	void (*forked)(void *context, pid_t pid, pid_t parent);
	void (*ended)(void *context, pid_t pid);
	void *context;
	void (*executed)(void *context, pid_t pid);
};

/* Of a process and its children, or with -1 of all. */
void mapping_events_open(struct mapping_events *events, pid_t pid);
void mapping_events_read(struct mapping_events *events, const struct mapping_reader *reader);
void mapping_events_close(struct mapping_events *events);
