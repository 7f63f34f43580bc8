/* Prints errors and notes. */
#include "support/diag.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

bool diag_verbose;

static bool held;
static __thread char last[4096];

void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *raw = vformatted(format, arguments);
	va_end(arguments);
	SCOPED char *safe = text_for_terminal(raw);

	snprintf(last, sizeof(last), "%s", safe);
	if (!held)
		fprintf(stderr, "funcstat: %s\n", safe);
}

bool diag_hold(bool hold)
{
	bool was = held;

	held = hold;
	if (hold)
		last[0] = '\0';
	return was;
}

const char *diag_last(void)
{
	return last;
}

const char *error_text(int error)
{
	return error == EFBIG	 ? "the file would be larger than ulimit -f allows"
	       : error == EMFILE ? "there were too few descriptors. Raise ulimit -n"
				 : strerror(error);
}
