/* Numbers as people type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool parse_number(const char *text, uint64_t *number);

/* "2%" or "2" is 0.02. */
bool parse_percent(const char *text, double *share);
/* "1.5s", "20ms". A bare number is in `bare_unit`, in nanoseconds; with 0 it needs a unit. */
bool parse_duration(const char *text, uint64_t bare_unit, uint64_t *ns);

/* Returned by value, so that several can be arguments of one call. */
struct figure {
	char text[32];
};

/* "1,234,567" */
struct figure format_count(int64_t count);
