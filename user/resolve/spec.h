/* A target as the user wrote it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum spec_kind {
	SPEC_FUNCTIONS,
	SPEC_LINES,   /* the pattern is a file */
	SPEC_OFFSETS, /* the pattern is their function */
	SPEC_MARKERS, /* the pattern is the first */
};

struct spec {
	enum spec_kind kind;
	const char *text, *name; /* the name is the text without its object */
	uint64_t first, last;	 /* lines or offsets */
	char *provider, *end;	 /* of markers */
	char *object;		 /* NULL if none was named */
	char *pattern;
	bool kernel;
};

int spec_parse(struct spec *spec, const char *text);
void spec_free(struct spec *spec);
