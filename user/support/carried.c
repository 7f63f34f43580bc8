/*
 * Writes an embedded file to a folder that only funcstat's user can change. All goes by
 * descriptors, as a container can put any link in its own /tmp.
 */
#include "support/carried.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "support/array.h"
#include "support/system.h"

/* Everyone may read it, as servers change their user. Nobody else may write to it. */
static int open_own_folder(int parent, const char *name)
{
	bool is_new = !mkdirat(parent, name, 0755);
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct statvfs mount;
	struct stat status;

	if (!fstat(fd, &status) && status.st_uid == geteuid() &&
	    !(status.st_mode & (S_IWGRP | S_IWOTH)) && !fstatvfs(fd, &mount) &&
	    !(mount.f_flag & (ST_NOEXEC | ST_RDONLY)) && (!is_new || !fchmod(fd, 0755)))
		return fd;
	close(fd);
	return -1;
}

static bool is_foreign(int parent, const char *name)
{
	struct stat status;

	return !fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) && status.st_uid != geteuid();
}

int carried_open(struct carried_folder *folder, const char *root)
{
	static const char *const parents[] = { "/tmp", "/dev/shm", "/var/tmp" };

	for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
		int parent = open_in_root(root, parents[i]);
		SCOPED char *name = formatted("funcstat-%u", geteuid());

		/* Anyone may have taken that name. */
		if (is_foreign(parent, name))
			name = reconcat(name, name, "-", random_name().text, NULL);
		folder->fd = open_own_folder(parent, name);
		close(parent);
		if (folder->fd >= 0) {
			folder->path = concat(parents[i], "/", name, NULL);
			return 0;
		}
	}
	folder->path = NULL;
	return fail(
		"this needs a file that another process can load, and none of /tmp, /dev/shm and "
		"/var/tmp can be written to and run from");
}

void carried_close(struct carried_folder *folder)
{
	if (folder->path)
		close(folder->fd);
	free(folder->path);
	folder->path = NULL;
}

char *carried_write(const struct carried_folder *folder, const char *stem, const char *ending,
		    const unsigned char *bytes, size_t size)
{
	SCOPED char *name = formatted("%s-%08x%s", stem, xcrc32(bytes, (int)size, 0), ending),
		    *draft = concat(name, ".", random_name().text, NULL);
	int fd = openat(folder->fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	/* A write would stop short at `ulimit -f`, and not say why. */
	bool written = fd >= 0 && !ftruncate(fd, (off_t)size) &&
		       write(fd, bytes, size) == (ssize_t)size && !fchmod(fd, 0755);
	int error = errno;

	close(fd);
	if (written && !renameat(folder->fd, draft, folder->fd, name))
		return concat(folder->path, "/", name, NULL);
	note("this needs a file that another process can load, and cannot write it to %s: %s",
	     folder->path, error_text(written ? errno : error));
	unlinkat(folder->fd, draft, 0);
	return NULL;
}

char *carried_place(const char *stem, const char *ending, const unsigned char *bytes, size_t size)
{
	struct carried_folder folder;
	char *path = carried_open(&folder, "") ? NULL
					       : carried_write(&folder, stem, ending, bytes, size);

	carried_close(&folder);
	return path;
}
