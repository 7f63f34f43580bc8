/* A target as the user wrote it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum spec_kind {
	SPEC_FUNCTIONS,
	SPEC_LINES,	  /* the pattern is a file */
	SPEC_OFFSETS,	  /* the pattern is their function */
	SPEC_MARKERS,	  /* the pattern is the first */
	SPEC_BETWEEN,	  /* two functions: the pattern is the first */
	SPEC_MARKER_GLOB, /* can be listed, and not measured */
	SPEC_TRACEPOINTS, /* the pattern is the first, with its group */
	SPEC_TRACEPOINT_GLOB,
};

struct spec {
	enum spec_kind kind;
	char *text;	      /* in funcstat's own spelling */
	const char *name;     /* the text without its object */
	uint64_t address;     /* of a function that is given by it, or 0 */
	uint64_t first, last; /* lines or offsets */
	char *provider;	      /* of markers */
	char *end;	      /* the second marker, tracepoint or function */
	char *object;	      /* NULL if none was named */
	char *pattern;
	bool kernel, user; /* it is sure to be, or not to be, the kernel's */
};

int spec_parse(struct spec *spec, const char *written);
void spec_free(struct spec *spec);
