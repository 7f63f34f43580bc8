/* The live display of a run. */
#pragma once

#include "run/run.h"

struct top_output {
	const char *name; /* of a file, or NULL */
	void (*print)(const void *context, FILE *file,
		      struct profile *span); /* or NULL for tables */
	const void *context;
	bool live; /* on the screen, with keys */
};

/* Returns the exit status. */
int top_run(const struct request *request, const struct top_output *output);
