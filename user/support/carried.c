/* Writes an embedded file to a folder that only funcstat's user can change. */
#include "support/carried.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "support/array.h"
#include "support/diag.h"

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

static bool write_file(const char *path, const unsigned char *bytes, size_t size)
{
	SCOPED char *draft = concat(path, ".XXXXXX", NULL);
	int fd = mkostemp(draft, O_CLOEXEC);
	/* A write would stop short at `ulimit -f`, and not say why. */
	bool written = !ftruncate(fd, (off_t)size) && write(fd, bytes, size) == (ssize_t)size &&
		       !fchmod(fd, 0755);

	close(fd);
	written = written && !rename(draft, path);

	if (!written)
		unlink(draft);
	return written;
}

char *carried_place(const char *stem, const char *ending, const unsigned char *bytes, size_t size)
{
	static const char *const parents[] = { "/tmp", "/dev/shm", "/var/tmp" };
	unsigned sum = xcrc32(bytes, (int)size, 0);

	for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
		SCOPED char *folder = formatted("%s/funcstat-%u", parents[i], geteuid());

		/* Anyone may have taken that name. */
		if (is_foreign(folder) &&
		    mkdtemp(folder = reconcat(folder, folder, "-XXXXXX", NULL)))
			chmod(folder, 0755);
		char *path = formatted("%s/%s-%08x%s", folder, stem, sum, ending);

		if (is_own_folder(folder) && write_file(path, bytes, size))
			return path;
		free(path);
	}
	note("this needs a file that another process can load, and %s",
	     errno == EFBIG ? error_text(errno)
			    : "none of /tmp, /dev/shm and /var/tmp can be written to and run from");
	return NULL;
}
