/* The table of options, which parsing and help both come from. */
#pragma once

#include <limits.h>

#include "cli/options.h"

enum {
	REPORTS = STAT | HIST,
	CALLS = REPORTS | TOP | TRACE | BRANCHES | SERVE,
	MEASURING = CALLS | EVENTS,
	SAVED = REPORT | DIFF,
	PRINTING = (MEASURING & ~SERVE) | SAVED,
	ALL = MEASURING | SAVED | LIST | DOCTOR,
	MOST_FLAGS = 64,
};

enum long_only {
	SKIP = CHAR_MAX + 1,
	BY,
	RAW,
	RETURN,
	OFF_CPU,
	INHERIT,
	AT_LEAST,
	STACK,
	BATCH,
	LIST_EVENTS,
	LIST_LINES,
	JSON,
	CSV,
	CHROME,
	FOLDED,
	HTML,
	HISTOGRAMS,
	INTERVALS,
	BASE,
	FAIL_ABOVE,
	LISTEN,
	USER,
	LIST_NAMES,
	TREE,
	CALLEES,
	PATH,
	HARDWARE_RECORDS,
	BUDGET,
	READY_FILE,
	WITHOUT,
};

struct flag {
	int key;
	const char *name, *value;
	unsigned commands;
	const char *help;
};

extern const struct flag flags[];
extern const size_t flag_count;

int options_check(const struct options *options);
