/* The values that options take. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool parse_number(const char *text, uint64_t *number);

/* "2%" or "2" is 0.02. */
bool parse_percent(const char *text, double *share);
/* "1.5s", "20ms". A bare number is in `bare_unit`, in nanoseconds; with 0 it needs a unit. */
bool parse_duration(const char *text, uint64_t bare_unit, uint64_t *ns);
