#include "target/spec.h"

#include <string.h>

#include "support/diag.h"
#include "support/text.h"

/* Neither the "::" of a scope nor the ':' of "[abi:cxx11]" separates. */
static const char *find_separator(const char *text)
{
	for (const char *c = text; *c; c++) {
		if (starts_with(c, "[abi:"))
			c += strlen("[abi");
		else if (starts_with(c, "::"))
			c++;
		else if (*c == ':')
			return c;
	}
	return NULL;
}

int spec_parse(struct spec *spec, const char *text)
{
	const char *separator = find_separator(text);
	const char *pattern = separator ? separator + 1 : text;

	*spec = (struct spec){ .text = text };
	if (separator == text)
		return fail("'%s' has no program or library before the ':'. Try libc:malloc", text);
	if (!*pattern)
		return fail("'%s' names no function. Try vfs_read, libc:malloc or './app:parse*'",
			    text);
	spec->pattern = xstrdup(pattern);
	spec->kernel = starts_with(text, "k:") && separator == text + 1;
	if (separator && !spec->kernel)
		spec->object = xstrndup(text, separator - text);
	return 0;
}

void spec_free(struct spec *spec)
{
	free(spec->object);
	free(spec->pattern);
}
