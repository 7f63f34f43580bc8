/* An agent's time with one funcstat: the memory that they share, and the names that are wanted. */
#include "runtime/agent/session.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/glob.h"

enum {
	PATIENCE_S = 10
};

static const uint32_t nobody[4] __attribute__((aligned(1 << 6)));
struct arena *arena = (struct arena *)nobody;
const volatile uint32_t *funcstat_switch = nobody;
const struct arena_plan *given_plan;

/* Each keeps its address from session to session, as any thread may be in the middle of a mark. */
static void *memories[AGENT_MEMORIES];
static const size_t sizes[AGENT_MEMORIES] = { sizeof(struct arena), sizeof(struct arena_orders),
					      sizeof(struct agent_board) };

#define BOARD ((struct agent_board *)memories[AGENT_BOARD])

int agent_connect(const char *path)
{
	struct sockaddr_un address = { AF_UNIX };
	struct timeval patience = { PATIENCE_S };
	int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	copy_text(address.sun_path, path, sizeof(address.sun_path));
	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (connection < 0 || !connect(connection, (struct sockaddr *)&address, sizeof(address)))
		return connection;
	close(connection);
	return -1;
}

/* With no descriptor, it maps zeros. */
static bool map(enum agent_memory which, int fd)
{
	struct stat status;

	if (fd >= 0 && (fstat(fd, &status) || status.st_size != (off_t)sizes[which]))
		return false;
	void *mapped = mmap(memories[which], sizes[which],
			    PROT_READ | (which == AGENT_ORDERS ? 0 : PROT_WRITE),
			    (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | MAP_NORESERVE |
				    (memories[which] ? MAP_FIXED : 0),
			    fd, 0);

	if (mapped == MAP_FAILED)
		return false;
	madvise(memories[which] = mapped, sizes[which], MADV_DONTDUMP);
	munlock(mapped, sizes[which]);
	return true;
}

static bool receive(int connection, bool *only_lists, int fds[AGENT_MEMORIES])
{
	char space[CMSG_SPACE(AGENT_MEMORIES * sizeof(int))] __attribute__((aligned));
	struct msghdr message = { .msg_iov = &(struct iovec){ only_lists, 1 },
				  .msg_iovlen = 1,
				  .msg_control = space,
				  .msg_controllen = sizeof(space) };
	const struct cmsghdr *header =
		TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC)) == 1
			? CMSG_FIRSTHDR(&message)
			: NULL;

	if (header)
		memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	return fds[AGENT_MEMORIES - 1] >= 0;
}

const char *agent_join(int connection, bool *only_lists)
{
	int fds[AGENT_MEMORIES] = { -1, -1, -1 };
	const char *problem = !receive(connection, only_lists, fds) ? "it has too many open files"
			      : agent_is_over()			    ? NULL
								    : IN_USE;

	/* The arena comes last, as it switches the marks on. */
	for (int which = AGENT_MEMORIES; which--;) {
		if (!problem && !map(which, fds[which]))
			problem = "it cannot map more memory";
		if (fds[which] >= 0)
			close(fds[which]);
	}
	if (problem)
		return problem;
	if (!given_plan)
		pthread_atfork(NULL, NULL, thread_release);
	given_plan = &((const struct arena_orders *)memories[AGENT_ORDERS])->plan;
	STORE(arena, memories[AGENT_ARENA]);
	funcstat_switch = &arena->owner;
	return NULL;
}

void agent_answer(int connection, const char *problem)
{
	send(connection, problem ?: "", strlen(problem ?: "") + 1, MSG_NOSIGNAL);
	close(connection);
}

void agent_leave(void)
{
	for (int which = 0; which < AGENT_MEMORIES; which++)
		if (memories[which])
			map(which, -1);
}

void agent_post(enum post kind, const char *text)
{
	size_t length = strnlen(text, LONGEST_POST - 2);
	uint64_t at = FETCH_ADD(BOARD->used, length + 2);

	if (at > BOARD_BYTES - LONGEST_POST)
		return;
	memcpy(BOARD->posts + at + 1, text, length);
	STORE(BOARD->posts[at], kind);
}

void agent_add_overhead(uint64_t ns)
{
	FETCH_ADD(BOARD->overhead, ns);
}

bool agent_may_want(const char *owner)
{
	size_t length = strlen(owner);

	for (const char *pattern = given_plan->patterns; *pattern; pattern += strlen(pattern) + 1) {
		const char *glob = pattern + (*pattern == *INSIDE_MARK);
		size_t literal = strcspn(glob, "*?[\\");

		if (literal <= length ? glob[literal] && !strncmp(glob, owner, literal)
				      : !strncmp(glob, owner, length) && glob[length] == '.')
			return true;
	}
	return false;
}

bool agent_wants(const char *name)
{
	return patterns_want(given_plan->patterns, name, BOARD->matched);
}

bool agent_lacks_match(void)
{
	const char *patterns = given_plan->patterns;

	for (const char *pattern = patterns; *pattern; pattern += strlen(pattern) + 1)
		if (!BOARD->matched[pattern - patterns])
			return true;
	return false;
}

static int compare_regions(const void *left, const void *right)
{
	return strcmp(((const struct funcstat_region *)left)->name,
		      ((const struct funcstat_region *)right)->name);
}

struct funcstat_region *agent_region(const char *name)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static void *known;
	struct funcstat_region *fresh =
		agent_wants(name) ? calloc(1, sizeof(*fresh) + strlen(name) + 1) : NULL;

	if (!fresh)
		return NULL;
	fresh->name = memcpy(fresh + 1, name, strlen(name) + 1);
	pthread_mutex_lock(&lock);
	struct funcstat_region **found = tsearch(fresh, &known, compare_regions),
			       *region = found ? *found : NULL;

	pthread_mutex_unlock(&lock);
	if (region != fresh)
		free(fresh);
	return region;
}
