/* Decodes a file's text, and splits it into JSON values. */
#include "profile/saved/documents.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "support/system.h"
#include "support/text.h"

#define BOM "\xef\xbb\xbf"

enum {
	FIRST_BLOCK = 1 << 16,
	LARGEST_FILE = 1 << 30
};

static char *read_all(FILE *file, size_t *size)
{
	char *text = NULL;

	for (size_t capacity = FIRST_BLOCK; capacity <= LARGEST_FILE; capacity *= 2) {
		text = xrealloc(text, capacity + 1);
		*size += fread(text + *size, 1, capacity - *size, file);
		text[*size] = '\0';
		if (*size < capacity)
			break;
	}
	return text;
}

/* PowerShell writes UTF-16, with a BOM. */
static char *as_utf8(char *text, size_t *size)
{
	if (!starts_with(text, "\xff\xfe") && !starts_with(text, "\xfe\xff"))
		return text;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if (converter == (iconv_t)-1) {
		note("this build cannot read UTF-16. Save the file as UTF-8");
		return text;
	}
	size_t capacity = *size * 2;
	char *converted = xcalloc(capacity + 1, 1), *from = text, *to = converted;

	iconv(converter, &from, size, &to, &capacity);
	iconv_close(converter);
	free(text);
	*size = to - converted;
	return converted;
}

static int explain(const char *path, const char *text, const char *at,
		   enum json_tokener_error error)
{
	size_t line = 1;

	for (; text < at; text++)
		line += *text == '\n';
	if (error == json_tokener_continue)
		return fail("%s is truncated: it ends in the middle of its JSON", path);
	return fail("%s is not JSON: %s on line %zu. Save a run with --json", path,
		    json_tokener_error_desc(error), line);
}

static int parse(const char *path, const char *text, size_t size, json_object *values)
{
	const char *at = text + (starts_with(text, BOM) ? strlen(BOM) : 0), *end = text + size;
	json_tokener *tokener = json_tokener_new();
	int error = 0;

	/* DOS ends a file with Ctrl-Z. */
	while (!error && (at += strspn(at, " \t\r\n\x1a")) < end) {
		json_object *value = json_tokener_parse_ex(tokener, at, (int)(end - at));

		at += json_tokener_get_parse_end(tokener);
		if (json_tokener_get_error(tokener))
			error = explain(path, text, at, json_tokener_get_error(tokener));
		else
			json_object_array_add(values, value);
		at += starts_with(at, BOM) ? strlen(BOM) : 0;
	}
	json_tokener_free(tokener);
	return error ?: json_object_array_length(values) ? 0 : fail("%s is empty", path);
}

json_object *documents_read(const char *path)
{
	SCOPED_FILE *file = fopen(strcmp(path, "-") ? path : "/dev/stdin", "re");
	size_t size = 0;
	SCOPED char *text = file ? read_all(file, &size) : NULL;

	if (!file || ferror(file) || !feof(file)) {
		note("cannot read %s: %s", path,
		     !file || ferror(file) ? strerror(errno)
					   : "it goes on past the limit of 1 GiB");
		return NULL;
	}
	json_object *values = json_object_new_array();

	text = as_utf8(text, &size);
	if (!parse(path, text, size, values))
		return values;
	json_object_put(values);
	return NULL;
}
