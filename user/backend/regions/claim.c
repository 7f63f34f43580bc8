/* Maps and owns the arena of a process or a command. */
#include "backend/regions/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hooks.h"
#include "support/memory.h"
#include "support/system.h"

enum {
	PRIVATE_PAGE = 1 << 16
};

/*
 * The robust futex list, which the kernel walks at exit. Its nodes are in a page before each arena.
 */
static struct robust_list_head held = { { &held.list },
					PRIVATE_PAGE + offsetof(struct arena, owner) };

_Static_assert(offsetof(struct hooks, head.owner) == offsetof(struct arena, owner),
	       "one list has both");

void *shared_map(int fd, size_t size)
{
	char *pages = mmap(NULL, PRIVATE_PAGE + size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (pages == MAP_FAILED || mmap(pages + PRIVATE_PAGE, size, PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
		return NULL;
	return pages + PRIVATE_PAGE;
}

void shared_watch(void *memory)
{
	struct robust_list *link = (struct robust_list *)((char *)memory - PRIVATE_PAGE);

	link->next = held.list.next;
	held.list.next = link;
	syscall(SYS_set_robust_list, &held, sizeof(held));
}

static bool hold(struct arena *arena)
{
	shared_watch(arena);
	if (!arena_claim(arena, gettid()))
		return false;
	arena_clear(arena);
	return true;
}

/* Only shared anonymous memory will do: it is nobody's file, and it cannot be cut short. */
static bool is_arena(int fd)
{
	SCOPED char *link = formatted("/proc/self/fd/%d", fd);
	int sample = memfd_create("", MFD_CLOEXEC);
	struct stat status, anonymous;
	char name[32] = "";
	uint64_t magic = 0;
	bool known = !fstat(fd, &status) && !fstat(sample, &anonymous) &&
		     readlink(link, name, sizeof(name) - 1) > 0;

	close(sample);
	return known && status.st_dev == anonymous.st_dev &&
	       status.st_size == sizeof(struct arena) && !strcmp(name, "/dev/zero (deleted)") &&
	       pread(fd, &magic, sizeof(magic), 0) > 0 && magic == ARENA_MAGIC;
}

static struct arena *find(pid_t pid)
{
	SCOPED char *path = formatted("/proc/%d/maps", pid), *line = NULL;
	SCOPED_FILE *file = fopen(path, "re");
	struct arena *arena = NULL;

	for (size_t size = 0; file && !arena && getline(&line, &size, file) > 0;) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (end - start != sizeof(*arena) || strncmp(rest, " rw-s", 5) != 0 ||
		    !strstr(rest, " /dev/zero"))
			continue;
		SCOPED char *link =
			formatted("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
		int fd = open(link, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

		arena = is_arena(fd) ? shared_map(fd, sizeof(*arena)) : NULL;
		close(fd);
	}
	return arena;
}

struct arena *arena_claim_process(pid_t pid)
{
	struct arena *arena = find(pid);

	if (!arena)
		note("process %d has no regions: it has not loaded libfuncstat, or another "
		     "funcstat started it",
		     pid);
	else if (hold(arena))
		return arena;
	else
		note("the regions of process %d are being measured already, by %s", pid,
		     arena->owner == ARENA_ALONE ? "the program itself" : "another funcstat");
	return NULL;
}

/* Only funcstat's own mapping can write to it, if that seal is among them. */
static void *make_shared(const char *name, size_t size, int seals, int *fd)
{
	void *memory = NULL;

	if ((*fd = memfd_create(name, MFD_ALLOW_SEALING | MFD_CLOEXEC)) < 0 ||
	    ftruncate(*fd, (off_t)size) || !(memory = shared_map(*fd, size)) ||
	    fcntl(*fd, F_ADD_SEALS, seals | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)) {
		note("cannot make memory to share with the command: %s", error_text(errno));
		return NULL;
	}
	return memory;
}

struct arena *arena_make(struct arena_orders **orders, int fds[2])
{
	struct arena *arena = make_shared("funcstat-regions", sizeof(*arena), 0, &fds[0]);

	if (!arena || !(*orders = make_shared("funcstat-orders", sizeof(**orders),
					      F_SEAL_FUTURE_WRITE, &fds[1])))
		return NULL;
	(*orders)->magic = ORDERS_MAGIC;
	arena->magic = ARENA_MAGIC;
	/* An agent's threads are not to take it for the arena of an earlier run. */
	arena->generation = (uint32_t)(now_ns() / MILLISECOND % (1 << 28)) * 8;
	hold(arena);
	return arena;
}

void arena_pass_to_children(const int fds[2])
{
	SCOPED char *value = formatted("%d:%d:%d", getpid(), fds[0], fds[1]);

	fcntl(fds[0], F_SETFD, 0);
	fcntl(fds[1], F_SETFD, 0);
	setenv(ARENA_VARIABLE, value, true);
}

void arena_release(struct arena *arena)
{
	arena_clear(arena);
	STORE(arena->owner, 0);
}
