/* Looks tracepoints up in tracefs. */
#include "counter/tracepoint.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "support/memory.h"
#include "support/system.h"

/*
 * Containers seldom have it mounted. This mount is attached nowhere, and ends with its descriptor.
 */
static int open_tracefs(void)
{
	if (!access("/sys/kernel/tracing/events", X_OK))
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
	int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	if (context < 0)
		return -1;
	int root = fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)
			   ? -1
			   : fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	close(context);
	return root;
}

int tracepoint_find(const char *name, struct perf_event_attr *attr)
{
	const char *colon = strchr(name, ':');

	if (!colon || strpbrk(name, "/."))
		return ENOENT;
	int root = open_tracefs();

	if (root < 0)
		return errno;
	SCOPED char *id = read_line("/proc/self/fd/%d/events/%.*s/%s/id", root, (int)(colon - name),
				    name, colon + 1);

	close(root);
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = strtoull(id ?: "0", NULL, 10);
	return id ? 0 : ENOENT;
}

struct strings tracepoints_list(const char *pattern)
{
	int root = open_tracefs();
	SCOPED char *path = formatted("/proc/self/fd/%d/available_events", root);
	SCOPED_FILE *file = fopen(path, "re");
	SCOPED char *line = NULL;
	struct strings names = {};

	for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
		line[strcspn(line, "\n")] = '\0';
		if (!fnmatch(pattern, line, 0))
			APPEND(names, xstrdup(line));
	}
	close(root);
	return names;
}

FILE *tracepoint_open_format(const char *name)
{
	int root = open_tracefs(), length = (int)strcspn(name, ":");
	SCOPED char *path = formatted("/proc/self/fd/%d/events/%.*s/%s/format", root, length, name,
				      name + length + 1);
	FILE *file = fopen(path, "re");

	close(root);
	return file;
}
