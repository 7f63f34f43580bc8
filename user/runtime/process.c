/* Gives each process its arena: funcstat's if it is a measured command, or else its own. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/internal.h"

/* Stands in before the constructor, and for good if there is no memory. Only its owner is read. */
static const uint32_t nobody[4] __attribute__((aligned(1 << 6)));
struct arena *arena = (struct arena *)nobody;
const volatile uint32_t *funcstat_switch = nobody;
static bool inherited;

static void use(struct arena *chosen)
{
	arena = chosen;
	funcstat_switch = &chosen->owner;
}

static struct arena *map(int fd)
{
	struct arena *mapped =
		mmap(NULL, sizeof(*mapped), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (mapped == MAP_FAILED)
		return NULL;
	madvise(mapped, sizeof(*mapped), MADV_DONTDUMP);
	return mapped;
}

/* The descriptor may have been closed since, and its number used again. */
static struct arena *map_if_arena(int fd)
{
	struct stat status;
	uint64_t magic;

	if (fstat(fd, &status) || status.st_size != sizeof(struct arena) ||
	    pread(fd, &magic, sizeof(magic), 0) != sizeof(magic) || magic != ARENA_MAGIC)
		return NULL;
	return map(fd);
}

static struct arena *inherit(void)
{
	const char *variable = secure_getenv(ARENA_VARIABLE);
	char *rest, path[64];

	if (!variable)
		return NULL;
	long pid = strtol(variable, &rest, 10), number = *rest ? strtol(rest + 1, NULL, 10) : -1;
	struct arena *found = map_if_arena((int)number);

	if (!found) {
		snprintf(path, sizeof(path), "/proc/%ld/fd/%ld", pid, number);
		int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

		found = map_if_arena(fd);
		close(fd);
	}
	if (found) {
		FETCH_ADD(found->extension.users, 1);
		FETCH_ADD(found->progress.users, 1);
	}
	return found;
}

static void make_own(void)
{
	struct arena *fresh = map(-1);

	if (fresh) {
		fresh->extension.understood = true;
		fresh->magic = ARENA_MAGIC;
	}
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
	struct arena *found = inherit();

	inherited = found;
	if (found)
		use(found);
	else
		make_own();
	pthread_atfork(NULL, NULL, start_child);
	errno = error;
}
