/* Builds and splits notes. */
#include "support/notes.h"

#define ITEM_MARK "\x1e"

char *note_with_list(const struct strings *items, const char *format, ...)
{
	va_list arguments;
	char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	EACH (item, *items)
		fprintf(file, ITEM_MARK "%s", *item);
	fclose(file);
	return text;
}

struct strings note_parts(const char *text)
{
	SCOPED char *copy = xstrdup(text);
	struct strings parts = {};

	for (char *rest = copy, *part; (part = strsep(&rest, ITEM_MARK));)
		APPEND(parts, xstrdup(part));
	return parts;
}

void note_show(const char *text)
{
	SCOPED_STRINGS parts = note_parts(text);

	EACH (part, parts)
		if (part == parts.at || diag_verbose)
			note("%s%s", part == parts.at ? "" : "  ", *part);
}
