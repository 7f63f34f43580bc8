/* Joins funcstat's run, before any constructor of the program. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "runtime/hooks/internal.h"

struct process process;
void (*gates[HOOK_GATES])(void);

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

static bool needs_care(const struct hook_plan *plan)
{
	return plan->values > 1 || plan->minimum[0] || plan->skip || plan->limit || plan->records ||
	       plan->patterns || plan->raw || plan->given_size || plan->reads_memory;
}

__attribute__((constructor)) static void
start(__attribute__((unused)) int count, __attribute__((unused)) char **words, char **variables)
{
	char **environment = &environ && environ ? environ : variables;
	const char *variable = find_variable(environment, HOOKS_VARIABLE "=");
	struct hooks *hooks = variable ? map_hooks(variable) : NULL;
	int clock = PR_TSC_ENABLE;

	if (!hooks || (hooks->plan.only_pid && hooks->plan.only_pid != SYS(getpid)))
		return;
	process.number = map_memory(0, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	SYS(prctl, PR_GET_TSC, (long)&clock);
	if (!process.number || SYS(madvise, (long)process.number, 1, MADV_WIPEONFORK) ||
	    clock != PR_TSC_ENABLE)
		return;
	*process.number = process.first_number = FETCH_ADD(hooks->serial, 1) + 1;
	SYS(prctl, PR_GET_NAME, (long)process.comm);
	process.hooks = hooks;
	process.plan = hooks->plan;
	process.sites = shared(process.plan.sites);
	process.careful = needs_care(&process.plan);
	gates[GATE_PLAIN] = plain_gate;
	gates[GATE_ENTRY] = process.careful ? plain_gate : entry_gate;
	gates[GATE_EXIT] = process.careful ? plain_gate : exit_gate;
	if (find_variable(environment, "GLIBC_TUNABLES="))
		FETCH_ADD(hooks->tuned, 1);
	exec_arrived();
	objects_update();
}
