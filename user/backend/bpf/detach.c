/* Closes links in parallel, or in a process that outlives funcstat. */
#include "backend/bpf/detach.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/family.h"
#include "support/memory.h"
#include "support/progress.h"

enum {
	CLOSERS = 16,
	MANY_LINKS = 64,
	LOOK_MS = 100
};

struct closing {
	const int *links;
	size_t count;
	atomic_size_t next, done;
	atomic_bool *busy;
};

static void *close_some(void *pointer)
{
	struct closing *closing = pointer;

	for (size_t i; (i = closing->next++) < closing->count; closing->done++)
		close(closing->links[i]);
	return NULL;
}

static void close_together(struct closing *closing)
{
	pthread_t threads[CLOSERS];
	size_t started = 0;

	while (started < CLOSERS && started + 1 < closing->count &&
	       !pthread_create(&threads[started], NULL, close_some, closing))
		started++;
	close_some(closing);
	while (started)
		pthread_join(threads[--started], NULL);
}

void links_close(const int *links, size_t count)
{
	close_together(&(struct closing){ links, count });
}

static void *close_and_free(void *pointer)
{
	struct closing *closing = pointer;

	close_together(closing);
	*closing->busy = false;
	free((void *)closing->links);
	free(closing);
	return NULL;
}

void links_close_later(const int *links, size_t count, atomic_bool *busy)
{
	size_t size = count * sizeof(*links);
	struct closing *closing = xmalloc(sizeof(*closing));
	pthread_t thread;

	*closing =
		(struct closing){ count ? xmemdup(links, size, size) : NULL, count, .busy = busy };
	*busy = true;
	if (pthread_create(&thread, NULL, close_and_free, closing))
		close_and_free(closing);
	else
		pthread_detach(thread);
}

/* A pipe, a lock or a mount would stay busy after funcstat has ended. */
static void let_go_of_files(int link, int parent)
{
	pids_t own = ids_in("/proc/self/fd");
	struct stat of_link = {}, file;

	fstat(link, &of_link);
	EACH (fd, own)
		if (*fd != parent && !fstat(*fd, &file) && file.st_dev != of_link.st_dev)
			close(*fd);
	free(own.at);
}

/* Only the last close of a link is slow, so this waits until funcstat has let go of them. */
static void close_as_helper(struct closing *closing, int parent)
{
	char byte = 0;

	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	let_go_of_files(closing->links[0], parent);
	send(parent, &byte, 1, MSG_NOSIGNAL);
	if (read(parent, &byte, 1) <= 0)
		close_together(closing);
	_exit(0);
}

/* A process that is killed closes its files one by one, and its shell would wait for that. */
void links_close_all(const int *links, size_t count, bool spent)
{
	struct closing *closing = mmap(NULL, sizeof(*closing), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct progress progress = { "removing probes (Ctrl-C leaves that to the background)" };
	pid_t helper = -1;
	int ends[2];

	if ((count > MANY_LINKS || spent) && closing != MAP_FAILED &&
	    !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		*closing = (struct closing){ links, count };
		helper = fork();
		close(ends[!helper]);
		if (!helper)
			close_as_helper(closing, ends[0]);
	}
	links_close(links, count);
	if (helper > 0) {
		recv(ends[1], &(char){ 0 }, 1, 0);
		shutdown(ends[1], SHUT_WR);
		while (!spent && !poll(&(struct pollfd){ ends[1], POLLIN }, 1, LOOK_MS))
			progress_show(&progress, closing->done, count);
		progress_end(&progress);
		close(ends[1]);
		waitpid(helper, NULL, spent ? WNOHANG : 0);
	}
	munmap(closing, sizeof(*closing));
}
