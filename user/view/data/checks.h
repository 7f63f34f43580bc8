/* The results of doctor --verify. */
#pragma once

#include "view/format.h"

struct check {
	char *name;
	double expected, least, most;
	double got; /* NAN if there was no reading */
	const char *unit;
	char *reason; /* why not */
	bool skipped;
};

typedef ARRAY(struct check) checks_t;

bool check_fails(const struct check *check);
void print_checks(FILE *file, const checks_t *checks, const struct style *style);
void print_checks_json(FILE *file, const checks_t *checks);
