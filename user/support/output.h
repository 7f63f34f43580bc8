/* Where a report goes. A failure never damages a file that was there. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct output {
	FILE *file;
	const char *name; /* NULL for standard output */
	char *path, *temporary;
};

/*
 * Takes the numbers of closed standard streams, or a file that is opened later would get reports.
 */
void output_hold_descriptors(void);
/* Has a write past `ulimit -f` fail, and not kill. */
void output_survive_limit(void);

/* The name may be NULL. */
int ready_file_check(const char *name);
int ready_file_create(const char *name);

/* Fails now, and not after the run, if the file cannot be written. */
int output_check(const char *name);

/* A `growing` file is written in place, so that it can be read as the run goes on. */
int output_open(struct output *output, const char *name, bool growing);
int output_close(struct output *output);
