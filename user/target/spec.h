/* A target as the user wrote it. */
#pragma once

#include <stdbool.h>

struct spec {
	const char *text;
	char *object; /* NULL if none was named */
	char *pattern;
	bool kernel;
};

int spec_parse(struct spec *spec, const char *text);
void spec_free(struct spec *spec);
