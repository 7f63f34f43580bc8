/* Opens a report's file, and replaces it atomically. */
#include "support/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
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
	return fail("cannot write %s: %s", name ?: "to standard output", error_text(error));
}

void output_hold_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_PATH | O_CLOEXEC);
}

static void do_nothing(int signal)
{
	(void)signal;
}

/* A handler, unlike SIG_IGN, does not pass to the command. */
void output_survive_limit(void)
{
	if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
}

static bool is_trusted(uid_t owner)
{
	return !owner || owner == geteuid() ||
	       owner == strtoul(getenv("SUDO_UID") ?: "0", NULL, 10);
}

/* funcstat runs as root, so another user's link would have it write wherever that user likes. */
static int check_links(const char *name)
{
	SCOPED char *path = xstrdup(name);
	struct stat status;

	for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
		*end = '\0';
		if (!lstat(path, &status) && S_ISLNK(status.st_mode) && !is_trusted(status.st_uid))
			return fail("cannot write %s: %s is a symbolic link of another user", name,
				    path);
	}
	return 0;
}

int ready_file_check(const char *name)
{
	struct stat status;

	if (name && !lstat(name, &status) && S_ISLNK(status.st_mode))
		return fail("cannot create %s: it is a symbolic link, which --ready-file does not "
			    "follow",
			    name);
	return is_standard(name) ? 0 : output_check(name);
}

int ready_file_create(const char *name)
{
	if (!name || check_links(name))
		return name ? -1 : 0;
	int fd = open(name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);

	return fd < 0 ? fail("cannot create %s: %s", name, strerror(errno)) : close(fd);
}

int output_check(const char *name)
{
	struct stat status;

	if (is_standard(name))
		return (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY
			       ? fail("cannot write to standard output: it is closed. Give -o FILE")
			       : 0;
	if (check_links(name))
		return -1;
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
		return output_check(name);
	if (check_links(name))
		return -1;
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
	clearerr(stdout);
	free(output->temporary);
	free(output->path);
	/* A reader that has seen enough, such as head, is no failure. */
	return failed && error != EPIPE ? refuse(output->name, error) : 0;
}
