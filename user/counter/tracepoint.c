/* Looks tracepoints up in tracefs. */
#include "counter/tracepoint.h"

#include <errno.h>
#include <fcntl.h>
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
