#include "cli/output.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/array.h"
#include "support/diag.h"
#include "support/text.h"

static bool is_standard(const char *name)
{
	return !name || !strcmp(name, "-");
}

static int refuse(const char *name, int error)
{
	return fail("cannot write %s: %s", name ?: "to standard output", strerror(error));
}

int output_check(const char *name)
{
	struct stat status;

	if (is_standard(name))
		return 0;
	SCOPED char *copy = xstrdup(name);
	bool exists = !stat(name, &status);

	if (exists ? S_ISDIR(status.st_mode) : errno != ENOENT)
		return refuse(name, exists ? EISDIR : errno);
	return access(exists ? name : dirname(copy), W_OK) ? refuse(name, errno) : 0;
}

int output_open(struct output *output, const char *name, bool growing)
{
	struct stat old = {};

	*output = (struct output){ .file = stdout };
	if (is_standard(name))
		return 0;
	bool exists = !stat(name, &old);

	output->name = name;
	if (growing || (exists && !S_ISREG(old.st_mode)) || starts_with(name, "/dev/std")) {
		output->file = fopen(name, "we");
		return output->file ? 0 : refuse(name, errno);
	}
	output->path = realpath(name, NULL) ?: xstrdup(name);
	output->temporary = formatted("%s.%d.tmp", output->path, getpid());
	output->file = fopen(output->temporary, "wxe");
	if (!output->file)
		return refuse(name, errno);
	if (exists && (fchown(fileno(output->file), old.st_uid, old.st_gid) ||
		       fchmod(fileno(output->file), old.st_mode)))
		debug("%s does not keep its owner and mode: %s", name, strerror(errno));
	return 0;
}

int output_close(struct output *output)
{
	bool failed = fflush(output->file) || ferror(output->file) ||
		      (output->temporary && fsync(fileno(output->file)));
	int error = errno;

	if (output->name && fclose(output->file) && !failed)
		failed = (error = errno);
	if (output->temporary && !failed && rename(output->temporary, output->path))
		failed = (error = errno);
	if (output->temporary && failed)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	/* A reader that has seen enough, such as head, is no failure. */
	return failed && error != EPIPE ? refuse(output->name, error) : 0;
}
