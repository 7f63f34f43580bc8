/* Joins funcstat's run, before any constructor of the program. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "runtime/preloaded/install.h"

__thread struct locals local = { .process = UINT32_MAX };

/* musl gives a constructor no arguments, and glibc has not set this yet. */
extern char **environ __attribute__((weak));

static const char *find_variable(char **variables, const char *prefix)
{
	for (; *variables; variables++)
		if (after_prefix(*variables, prefix))
			return after_prefix(*variables, prefix);
	return NULL;
}

/* The descriptor may have been closed since, and its number used again. */
static bool read_head(long fd, struct hooks_head *head)
{
	return SYS(pread64, fd, (long)head, sizeof(*head)) == sizeof(*head) &&
	       head->magic == HOOKS_MAGIC;
}

static long open_funcstats(const char *pid, const char *number)
{
	char path[64], *end = copy_text(path, "/proc/", sizeof(path));

	end = copy_text(end, pid, (number - pid) % 16);
	copy_text(copy_text(end, "/fd/", 16), number, 16);
	return SYS(openat, AT_FDCWD, (long)path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static long count_filters(void)
{
	char status[4096];
	long fd = SYS(openat, AT_FDCWD, (long)"/proc/self/status", O_RDONLY | O_CLOEXEC);
	long size = SYS(read, fd, (long)status, sizeof(status) - 1);

	SYS(close, fd);
	status[size > 0 ? size : 0] = '\0';
	for (const char *line = status, *count; *line; line++)
		if ((count = after_prefix(line, "\nSeccomp_filters:\t")))
			return read_number(count);
	return 0;
}

/* Up to here it makes only the system calls that the dynamic loader has just made. */
static bool is_safe(const struct hooks_head *head)
{
	struct rlimit space = {};

	if (head->owner & FUTEX_OWNER_DIED || count_filters() > head->filters)
		return false;
	SYS(prlimit64, 0, RLIMIT_AS, 0, (long)&space);
	return space.rlim_cur / 8 > head->units * HOOK_UNIT;
}

static struct hooks *map_hooks(const char *variable)
{
	const char *number = variable;
	struct hooks_head head = {};
	struct hooks *hooks = NULL;

	while (*number && *number++ != ':')
		;
	bool inherited = read_head(read_number(number), &head);
	long fd = inherited ? read_number(number) : open_funcstats(variable, number);

	if (read_head(fd, &head) && is_safe(&head))
		hooks = map_memory(0, head.units * HOOK_UNIT, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_NORESERVE, fd);
	if (hooks)
		SYS(madvise, (long)hooks, (long)head.units * HOOK_UNIT, MADV_DONTDUMP);
	if (!inherited)
		SYS(close, fd);
	return hooks;
}

bool thread_is_welcome(__attribute__((unused)) uint32_t tid)
{
	return true;
}

__attribute__((constructor)) static void
start(__attribute__((unused)) int count, __attribute__((unused)) char **words, char **variables)
{
	char **environment = &environ && environ ? environ : variables;
	const char *variable = find_variable(environment, HOOKS_VARIABLE "=");
	struct hooks *hooks = variable ? map_hooks(variable) : NULL;

	if (!hooks || (hooks->plan.only_pid && hooks->plan.only_pid != SYS(getpid)))
		return;
	uint32_t *number =
		map_memory(0, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	if (!number || !process_join(hooks, number))
		return;
	if (find_variable(environment, "GLIBC_TUNABLES="))
		FETCH_ADD(hooks->tuned, 1);
	exec_arrived();
	objects_update();
}
