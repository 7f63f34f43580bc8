/* Parses and formats numbers, shares and durations. */
#include "support/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/system.h"

bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && !errno;
}

bool parse_duration(const char *text, uint64_t bare_unit, uint64_t *ns)
{
	const struct {
		const char *name;
		uint64_t ns;
	} units[] = { { "", bare_unit },     { "ns", 1 },
		      { "us", 1000 },	     { "µs", 1000 },
		      { "ms", MILLISECOND }, { "s", SECOND },
		      { "m", 60 * SECOND },  { "min", 60 * SECOND },
		      { "h", 3600 * SECOND } };
	size_t digits = strspn(text, "0123456789.");
	char *end;
	double number = strtod(text, &end);

	for (size_t i = 0; digits && end == text + digits && i < ARRAY_SIZE(units); i++) {
		double value = number * (double)units[i].ns;

		if (!strcmp(end, units[i].name) && units[i].ns && value < (double)(INT64_MAX / 2)) {
			*ns = llround(value);
			return true;
		}
	}
	return false;
}

bool parse_percent(const char *text, double *share)
{
	char *end;

	*share = strtod(text, &end) / 100;
	return end > text && end == text + strspn(text, "0123456789.") &&
	       (!*end || !strcmp(end, "%"));
}

struct figure format_count(int64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRId64, count);
	struct figure figure = {};
	char *end = figure.text;

	for (int i = 0; i < length; i++) {
		if (i > (count < 0) && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return figure;
}
