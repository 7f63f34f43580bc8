/*
 * The runtime gets in by LD_PRELOAD. Its file outlasts funcstat, as the loader would complain in
 * each program that the command starts later.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "hook/internal.h"

extern const unsigned char hook_runtime[], hook_runtime_end[];

enum {
	HIGH_FD = 100 /* programs expect the low ones to be free */
};

static bool is_foreign(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && status.st_uid != geteuid();
}

/* Everyone may read it, as servers change their user. Nobody else may write to it. */
static bool is_own_folder(const char *path)
{
	struct statvfs mount;
	struct stat status;

	if (!mkdir(path, 0755))
		chmod(path, 0755);
	return !lstat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH)) && !statvfs(path, &mount) &&
	       !(mount.f_flag & ST_NOEXEC);
}

static bool write_runtime(const char *path)
{
	SCOPED char *draft = concat(path, ".XXXXXX", NULL);
	ssize_t size = hook_runtime_end - hook_runtime;
	int fd = mkostemp(draft, O_CLOEXEC);
	bool written =
		write(fd, hook_runtime, size) == size && !fchmod(fd, 0644) && !rename(draft, path);

	if (!written)
		unlink(draft);
	close(fd);
	return written;
}

static char *place_runtime(void)
{
	static const char *const parents[] = { "/tmp", "/dev/shm", "/var/tmp" };
	unsigned sum = xcrc32(hook_runtime, (int)(hook_runtime_end - hook_runtime), 0);

	for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
		SCOPED char *folder = formatted("%s/funcstat-%u", parents[i], geteuid());

		/* Anyone may have taken that name. */
		if (is_foreign(folder) &&
		    mkdtemp(folder = reconcat(folder, folder, "-XXXXXX", NULL)))
			chmod(folder, 0755);
		char *path = formatted("%s/hooks-%08x.so", folder, sum);

		if (is_own_folder(folder) && write_runtime(path))
			return path;
		free(path);
	}
	note("hooks need a file that the command can load, and none of /tmp, /dev/shm and /var/tmp "
	     "can be written to and run from");
	return NULL;
}

static void extend(struct strings *environment, const char *name, const char *first)
{
	const char *rest = getenv(name);

	APPEND(*environment, concat(name, "=", first, rest ? ":" : "", rest ?: "", NULL));
}

int preload_prepare(struct strings *environment)
{
	SCOPED char *path = place_runtime();

	if (!path)
		return -1;
	int low = memfd_create("funcstat-hooks", MFD_ALLOW_SEALING),
	    fd = fcntl(low, F_DUPFD, HIGH_FD);

	if (fd < 0)
		return fail("cannot make memory to share with the command: %s", strerror(errno));
	close(low);
	extend(environment, "LD_PRELOAD", path);
	/* AddressSanitizer insists on coming first, for the sake of libraries that replace malloc.
	 */
	extend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
	APPEND(*environment, formatted(HOOKS_VARIABLE "=%d:%d", getpid(), fd));
	return fd;
}
