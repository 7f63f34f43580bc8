/* Finds and reads source files. */
#include "binary/source.h"

#include <string.h>
#include <sys/stat.h>

#include "support/system.h"
#include "support/text.h"

#define BOM "\xef\xbb\xbf"

char *source_path(const char *folder, const char *file)
{
	return *file != '/' && folder ? concat(folder, "/", file, NULL) : xstrdup(file);
}

struct strings source_read(const char *path)
{
	struct stat status;
	SCOPED_FILE *file =
		!stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
	SCOPED char *line = NULL;
	struct strings lines = {};

	for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
		const char *text =
			line + (!lines.count && starts_with(line, BOM) ? strlen(BOM) : 0);

		APPEND(lines, xstrndup(text, strcspn(text, "\r\n")));
	}
	return lines;
}
