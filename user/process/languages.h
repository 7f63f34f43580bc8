/* The languages whose functions an agent inside the process measures. */
#pragma once

#include "process/program.h"

enum language {
	LANGUAGE_NONE,
	LANGUAGE_JAVA,
	LANGUAGE_PYTHON,
	LANGUAGES
};

struct language_words {
	const char *prefix; /* of its targets */
	const char *name, *runtime, *function, *owner, *example;
};

extern const struct language_words languages[LANGUAGES];

/* Whether the program has that language's runtime. */
bool program_runs(const struct program *program, enum language language);
