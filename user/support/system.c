/* Reads clocks, /proc and sysfs. */
#include "support/system.h"

#include <ctype.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/openat2.h>
#include <mntent.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "support/array.h"
#include "support/text.h"

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

uint64_t cpu_time_ns(clockid_t clock)
{
	struct timespec spent;

	return clock_gettime(clock, &spent) ? 0 : spent.tv_sec * SECOND + spent.tv_nsec;
}

static char *find_line(const char *key, const char *path_format, va_list arguments)
{
	SCOPED char *path = vformatted(path_format, arguments), *line = NULL;
	SCOPED_FILE *file = fopen(path, "re");
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		const char *value = line + strlen(key);

		if (!starts_with(line, key))
			continue;
		if (*key) {
			value += strspn(value, " \t");
			if (*value++ != ':')
				continue;
			value += strspn(value, " \t");
		}
		return xstrndup(value, strcspn(value, "\n"));
	}
	return NULL;
}

char *read_line(const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	char *line = find_line("", path_format, arguments);

	va_end(arguments);
	return line;
}

char *read_field(const char *key, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	char *value = find_line(key, path_format, arguments);

	va_end(arguments);
	return value;
}

bool parse_cpus(const char *list, cpu_set_t *cpus)
{
	char *end;

	CPU_ZERO(cpus);
	for (; isdigit((unsigned char)*list); list = end + 1) {
		unsigned long first = strtoul(list, &end, 10), last = first;

		if (*end == '-' && isdigit((unsigned char)end[1]))
			last = strtoul(end + 1, &end, 10);
		if (first > last || last >= CPU_SETSIZE)
			return false;
		for (; first <= last; first++)
			CPU_SET(first, cpus);
		if (*end != ',')
			return !*end;
	}
	return false;
}

void online_cpus(cpu_set_t *cpus)
{
	SCOPED char *list = read_line("/sys/devices/system/cpu/online");

	parse_cpus(list ? list : "", cpus);
}

char *cpu_model(void)
{
	return read_field("model name", "/proc/cpuinfo")
		       ?: read_line("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
}

char *cgroup_mount(void)
{
	SCOPED_FILE *mounts = fopen("/proc/self/mounts", "re");

	for (struct mntent *mount; mounts && (mount = getmntent(mounts));)
		if (!strcmp(mount->mnt_type, "cgroup2"))
			return xstrdup(mount->mnt_dir);
	return NULL;
}

/* A cgroup's id is the inode number of its folder. */
char *cgroup_path(uint64_t id)
{
	SCOPED char *mount = cgroup_mount();
	FTS *tree = mount ? fts_open((char *[]){ mount, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL)
			  : NULL;
	char *path = NULL;

	if (!tree)
		return NULL;
	for (FTSENT *entry; !path && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D && entry->fts_statp->st_ino == id)
			path = xstrdup(entry->fts_level ? entry->fts_path + strlen(mount) : "/");
	fts_close(tree);
	return path;
}

bool is_interrupted(void)
{
	sigset_t pending;

	return !sigpending(&pending) &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
		sigismember(&pending, SIGHUP) || sigismember(&pending, SIGQUIT));
}

bool cpu_clock_is_steady(void)
{
#ifdef __x86_64__
	SCOPED char *sources =
		read_line("/sys/devices/system/clocksource/clocksource0/available_clocksource");

	return !sources || strstr(sources, "tsc");
#else
	return true;
#endif
}

int open_in_root(const char *root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	if (!*root)
		return open(path, O_PATH | O_CLOEXEC);
	int root_fd = open(root, O_PATH | O_CLOEXEC);
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	close(root_fd);
	return fd;
}

struct figure random_name(void)
{
	struct figure name;
	unsigned long long bits = 0;

	getrandom(&bits, sizeof(bits), 0);
	snprintf(name.text, sizeof(name.text), "%016llx", bits);
	return name;
}
