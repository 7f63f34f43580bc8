/* The table of options, which parsing and help both come from. */
#pragma once

#include "cli/options.h"

enum {
	REPORTS = STAT | HIST,
	CALLS = REPORTS | TOP | TRACE | BRANCHES | SERVE | EXPLAIN,
	MEASURING = CALLS | EVENTS,
	SAMPLING = PROFILE | ANNOTATE,
	WATCHING = MEASURING | SAMPLING,
	SAVED = REPORT | DIFF,
	PRINTING = (WATCHING & ~SERVE) | SAVED | COMPARING,
	ALL = WATCHING | SAVED | COMPARING | LIST | DOCTOR,
};

struct flag {
	char letter; /* or 0 */
	const char *name;
	const char *value; /* as help shows it, or NULL for a switch */
	unsigned commands;
	const char *help;
	/* Puts the value into the field. Returns false if it is not of the option's kind. */
	bool (*take)(void *field, const char *value);
	size_t field; /* its offset in struct options */
};

extern const struct flag flags[];
extern const size_t flag_count;

int options_check(const struct options *options);
