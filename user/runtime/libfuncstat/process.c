/* Gives each process its arena: funcstat's if it is a measured command, or else its own. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/libfuncstat/internal.h"

/* Stands in before the constructor, and for good if there is no memory. Only its owner is read. */
static const uint32_t nobody[4] __attribute__((aligned(1 << 6)));
struct arena *arena = (struct arena *)nobody;
const volatile uint32_t *funcstat_switch = nobody;
const struct arena_plan *given_plan;
static bool inherited;

static void use(struct arena *chosen)
{
	arena = chosen;
	given_plan = &chosen->plan;
	funcstat_switch = &chosen->owner;
}

void plan_take(const struct arena_plan *own)
{
	static struct arena_plan plan;

	arena->plan = plan = *own;
	given_plan = inherited ? &plan : given_plan;
}

static void *map(int fd, size_t size, int protection)
{
	void *mapped = mmap(NULL, size, protection,
			    MAP_SHARED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (mapped == MAP_FAILED)
		return NULL;
	madvise(mapped, size, MADV_DONTDUMP);
	return mapped;
}

struct wanted {
	size_t size;
	uint64_t magic;
	int protection;
};

/* The descriptor may have been closed since, and its number used again. */
static void *map_if_wanted(int fd, struct wanted wanted)
{
	struct stat status;
	uint64_t magic;

	if (fstat(fd, &status) || status.st_size != (off_t)wanted.size ||
	    pread(fd, &magic, sizeof(magic), 0) != sizeof(magic) || magic != wanted.magic)
		return NULL;
	return map(fd, wanted.size, wanted.protection);
}

/* By the next number in the variable: its own descriptor, or else funcstat's. */
static void *map_next(long pid, char **rest, struct wanted wanted)
{
	long number = **rest ? strtol(*rest + 1, rest, 10) : -1;
	void *found = map_if_wanted((int)number, wanted);
	char path[64];

	if (found || number < 0)
		return found;
	snprintf(path, sizeof(path), "/proc/%ld/fd/%ld", pid, number);
	int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	found = map_if_wanted(fd, wanted);
	close(fd);
	return found;
}

static bool inherit(void)
{
	const char *variable = secure_getenv(ARENA_VARIABLE);
	char *rest;

	if (!variable)
		return false;
	long pid = strtol(variable, &rest, 10);
	struct arena *found = map_next(
		pid, &rest, (struct wanted){ sizeof(*found), ARENA_MAGIC, PROT_READ | PROT_WRITE });
	const struct arena_orders *orders =
		map_next(pid, &rest, (struct wanted){ sizeof(*orders), ORDERS_MAGIC, PROT_READ });

	if (!found || !orders)
		return false;
	FETCH_ADD(found->progress.users, 1);
	use(found);
	given_plan = &orders->plan;
	return true;
}

static void make_own(void)
{
	struct arena *fresh = map(-1, sizeof(*fresh), PROT_READ | PROT_WRITE);

	if (fresh)
		fresh->magic = ARENA_MAGIC;
	use(fresh ?: (struct arena *)nobody);
}

/* The counters are the parent's, and so are the regions that were open. */
static void start_child(void)
{
	struct arena *parents = arena;
	int error = errno;

	thread_release();
	if (!inherited && parents->magic) {
		make_own();
		if (parents->owner == ARENA_ALONE && arena->magic) {
			arena->plan = parents->plan;
			arena->generation = parents->generation;
			arena->owner = ARENA_ALONE;
		}
		munmap(parents, sizeof(*parents));
	}
	errno = error;
}

__attribute__((constructor(101))) static void start_process(void)
{
	int error = errno;

	if (!(inherited = inherit()))
		make_own();
	pthread_atfork(NULL, NULL, start_child);
	errno = error;
}
