/* A program that measures itself. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/generic_events.h"
#include "runtime/libfuncstat/internal.h"

struct run own_run;
static char error[256];

int refuse(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error, sizeof(error), format, arguments);
	va_end(arguments);
	return -1;
}

const char *funcstat_error(void)
{
	return error;
}

static int counter_open_own(const struct arena_event *event, int leader)
{
	long fd = machine_open(own_counter_attr(event, leader < 0), 0, -1, leader);

	errno = fd < 0 ? (int)-fd : errno;
	return (int)fd;
}

/*
 * Without permission to count the kernel it counts user code, and says so in the name, as perf
 * does.
 */
static int try_event(char *name, struct arena_event *event, int leader)
{
	int fd = counter_open_own(event, leader);

	if (fd < 0 && errno == EACCES && !strchr(name, ':')) {
		event->exclude_kernel = true;
		fd = counter_open_own(event, leader);
		memcpy(name + strlen(name), ":u", sizeof(":u"));
	}
	if (fd >= 0)
		return fd;
	if (errno == EACCES || errno == EPERM)
		return refuse("no permission to count %s. See sysctl kernel.perf_event_paranoid",
			      name);
	return refuse("this machine cannot count %s%s: %s", name,
		      leader < 0 ? "" : ", or not beside the others", strerror(errno));
}

static int add_event(struct arena_plan *plan, struct run *run, const char *name, size_t length,
		     int *fds)
{
	struct perf_event_attr attr = {};
	char base[sizeof(*run->names) - sizeof(":u")];

	snprintf(base, sizeof(base), "%.*s", (int)length, name);
	for (uint32_t v = 0; v < plan->values; v++)
		if (!strcmp(base, run->names[v]))
			return 0;
	if (plan->values == MAX_VALUES)
		return refuse("too many events: at most %d beside time", MAX_VALUES - 1);
	uint32_t v = plan->values;

	memcpy(run->names[v], base, sizeof(base));
	generic_take_modifiers(base, &attr);
	if (!generic_find(base, &attr) && !generic_find_raw(base, &attr))
		return refuse("unknown event '%s'. The library takes perf's hardware, cache, "
			      "software and raw events",
			      run->names[v]);
	plan->events[v] = (struct arena_event){ .config = attr.config,
						.type = attr.type,
						.exclude_user = attr.exclude_user,
						.exclude_kernel = attr.exclude_kernel };
	fds[v] = try_event(run->names[v], &plan->events[v], v > 1 ? fds[1] : -1);
	plan->values += fds[v] >= 0;
	return fds[v] < 0 ? -1 : 0;
}

int funcstat_start(const char *events)
{
	struct arena_plan plan = { .values = 1, .patterns = "*" };
	struct run run = { .names = { "time" } };
	int fds[MAX_VALUES] = {}, failed = 0;

	for (const char *name = events ?: ""; !failed && *(name += strspn(name, ", "));
	     name += strcspn(name, ", "))
		failed = add_event(&plan, &run, name, strcspn(name, ", "), fds);
	for (uint32_t v = 1; v < plan.values; v++)
		close(fds[v]);
	if (failed)
		return -1;
	if (!arena->magic)
		return refuse("there was no memory for the results");
	if (LOAD(arena->owner) != ARENA_ALONE && !arena_claim(arena, ARENA_ALONE))
		return refuse("funcstat is measuring this program's regions already");
	arena_clear(arena);
	plan_take(&plan);
	run.started_ns = clock_ns();
	run.started_seconds = time(NULL);
	own_run = run;
	arena_switch(arena, true);
	own_run.generation = arena->generation;
	return 0;
}

int funcstat_stop(void)
{
	if (LOAD(arena->owner) != ARENA_ALONE)
		return refuse("funcstat_start() has not been called");
	own_run.stopped_ns = clock_ns();
	arena_switch(arena, false);
	own_run.generation = arena->generation;
	STORE(arena->owner, 0);
	return 0;
}

const char *funcstat_event_name(int event)
{
	return event >= 0 && event < MAX_VALUES && *own_run.names[event] ? own_run.names[event]
									 : NULL;
}
