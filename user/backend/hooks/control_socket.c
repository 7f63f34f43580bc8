#include "backend/hooks/control_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "support/diag.h"

enum {
	SPARE_FILES = 64, /* for the rest of funcstat */
	MOST_WAITING = 512,
	LAST_ROUNDS = 1 << 14
};

typedef ARRAY(int) fds_t;

struct door {
	struct door_address address;
	const int *fds;
	pid_t only;
	int events, bell; /* an epoll, and an eventfd that ends the thread */
	fds_t listeners, callers;
	pthread_t thread;
	bool is_open;
	pthread_mutex_t lock; /* of what follows */
	arrivals_t arrivals;
	visits_t visits;
};

/* Set in the data of an event that is a listener's. */
#define LISTENS (1ULL << 32)

struct door *door_new(const char *folder)
{
	struct door *door = xmalloc(sizeof(*door));
	uint64_t drawn[3] = {};

	getrandom(drawn, sizeof(drawn), 0);
	*door = (struct door){ .events = -1, .bell = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	snprintf(door->address.token, sizeof(door->address.token), "%016" PRIx64 "%016" PRIx64,
		 drawn[0], drawn[1]);
	door->address.name = formatted("funcstat-%016" PRIx64, drawn[2]);
	door->address.path = folder ? formatted("%s/door-%016" PRIx64, folder, drawn[2]) : NULL;
	return door;
}

const struct door_address *door_address(const struct door *door)
{
	return &door->address;
}

static void add_visit(struct door *door, pid_t pid, int error)
{
	pthread_mutex_lock(&door->lock);
	APPEND(door->visits, { pid, error });
	pthread_mutex_unlock(&door->lock);
}

static rlim_t limit_of(int resource)
{
	struct rlimit limit = {};

	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

/* A fault in anything else could hang or kill funcstat. */
static bool is_plain_memory(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs mount;

	return seals >= 0 && seals & F_SEAL_SHRINK && !fstatfs(fd, &mount) &&
	       mount.f_type == TMPFS_MAGIC;
}

/* The lock lasts as long as the process's own opening of the file, which its mappings hold. */
static int add_arrival(struct door *door, pid_t pid, int theirs)
{
	SCOPED char *link = formatted("/proc/self/fd/%d", theirs);

	if (!is_plain_memory(theirs) || flock(theirs, LOCK_SH | LOCK_NB))
		return EBADF;
	int fd = open(link, O_RDWR | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return errno;
	if ((rlim_t)fd + SPARE_FILES > limit_of(RLIMIT_NOFILE)) {
		close(fd);
		return EMFILE;
	}
	pthread_mutex_lock(&door->lock);
	APPEND(door->arrivals, { pid, fd });
	pthread_mutex_unlock(&door->lock);
	return 0;
}

static int send_memories(int socket, const int fds[HOOK_MEMORIES])
{
	size_t size = HOOK_MEMORIES * sizeof(int);
	char rights[CMSG_SPACE(HOOK_MEMORIES * sizeof(int))]
		__attribute__((aligned(sizeof(long)))) = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
				  .msg_iovlen = 1,
				  .msg_control = rights,
				  .msg_controllen = sizeof(rights) };

	*(struct cmsghdr *)rights = (struct cmsghdr){ CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA((struct cmsghdr *)rights), fds, size);
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

int door_hand_out(struct door *door, int socket, pid_t pid)
{
	int fd = memfd_create(RESULTS_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	bool made = fd >= 0 && !ftruncate(fd, (off_t)MIN(RESULTS_SIZE, limit_of(RLIMIT_FSIZE))) &&
		    write(fd, &(uint64_t){ RESULTS_MAGIC }, sizeof(uint64_t)) > 0 &&
		    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
	int fds[] = { door->fds[MEMORY_PLAN], door->fds[MEMORY_TALLY], fd };
	int error = !made ? errno : add_arrival(door, pid, fd) ?: send_memories(socket, fds);

	close(fd);
	return error;
}

/* Gives whether more may come. */
static bool answer(struct door *door, int caller, const struct hook_knock *knock, int given)
{
	struct ucred peer = {};
	int error = 0;

	getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (memcmp(knock->token, door->address.token, HOOK_TOKEN) != 0 ||
	    (door->only && peer.pid != door->only))
		return false;
	if (knock->kind == KNOCK_JOIN) {
		add_visit(door, peer.pid, 0);
		error = door_hand_out(door, caller, peer.pid);
	} else {
		error = knock->kind == KNOCK_FAILED ? (int)knock->error
			: given < 0		    ? EMFILE
						    : add_arrival(door, peer.pid, given);
	}
	if (error)
		add_visit(door, peer.pid, error);
	return !error && knock->kind == KNOCK_JOIN;
}

static void dismiss(struct door *door, int caller)
{
	size_t kept = 0;

	EACH (other, door->callers)
		if (*other != caller)
			door->callers.at[kept++] = *other;
	door->callers.count = kept;
	epoll_ctl(door->events, EPOLL_CTL_DEL, caller, NULL);
	close(caller);
}

static void hear(struct door *door, int caller)
{
	struct hook_knock knock = {};
	struct {
		struct cmsghdr header;
		int fd;
	} rights = { .fd = -1 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &knock, sizeof(knock) },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t size = recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (size < 0 ? errno != EAGAIN : !answer(door, caller, &knock, rights.fd))
		dismiss(door, caller);
	close(rights.fd);
}

static void watch(const struct door *door, int fd, uint64_t mark)
{
	epoll_ctl(door->events, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ EPOLLIN, { .u64 = mark | (uint32_t)fd } });
}

static void let_in(struct door *door, int listener)
{
	int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	/* Any user can call, and say nothing. */
	if (door->callers.count == MOST_WAITING || (caller < 0 && door->callers.count))
		dismiss(door, door->callers.at[0]);
	if (caller < 0)
		return;
	watch(door, *APPEND(door->callers, caller), 0);
	hear(door, caller);
}

/* Gives false once the bell has rung, or nothing has come in time. */
static bool serve_one(struct door *door, int timeout)
{
	struct epoll_event event;
	int count = epoll_wait(door->events, &event, 1, timeout);

	if (count <= 0 || (int)event.data.u64 == door->bell)
		return count < 0 && errno == EINTR;
	(event.data.u64 & LISTENS ? let_in : hear)(door, (int)event.data.u64);
	return true;
}

static void *keep_door(void *context)
{
	while (serve_one(context, -1))
		;
	return NULL;
}

static bool listen_at(struct door *door, const char *name, bool abstract)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	char *end = stpncpy(address.sun_path + abstract, name, sizeof(address.sun_path) - 1);

	/* A process may become another user. */
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, end - (char *)&address) ||
	    (!abstract && chmod(name, 0666)) || listen(fd, SOMAXCONN)) {
		close(fd);
		return false;
	}
	watch(door, *APPEND(door->listeners, fd), LISTENS);
	return true;
}

int door_open(struct door *door, const int *fds, pid_t only)
{
	sigset_t all, before;

	door->fds = fds;
	door->only = only;
	door->events = epoll_create1(EPOLL_CLOEXEC);
	watch(door, door->bell = eventfd(0, EFD_CLOEXEC), 0);
	if (door->bell < 0 || !listen_at(door, door->address.name, true) ||
	    (door->address.path && !listen_at(door, door->address.path, false)))
		return fail("cannot make a socket for the hooks: %s", error_text(errno));
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&door->thread, NULL, keep_door, door);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	door->is_open = !error;
	return error ? fail("cannot start a thread: %s", strerror(error)) : 0;
}

void door_extend_to(struct door *door, pid_t pid)
{
	SCOPED char *path = formatted("/proc/%d/ns/net", pid);
	int ours = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC),
	    theirs = open(path, O_RDONLY | O_CLOEXEC);

	/* The name is taken in a namespace that has been seen before. */
	if (ours >= 0 && !setns(theirs, CLONE_NEWNET)) {
		listen_at(door, door->address.name, true);
		setns(ours, CLONE_NEWNET);
	}
	close(theirs);
	close(ours);
}

arrivals_t door_take_arrivals(struct door *door)
{
	pthread_mutex_lock(&door->lock);
	arrivals_t arrivals = door->arrivals;

	door->arrivals = (arrivals_t){};
	pthread_mutex_unlock(&door->lock);
	return arrivals;
}

visits_t door_take_visits(struct door *door)
{
	pthread_mutex_lock(&door->lock);
	visits_t visits = door->visits;

	door->visits = (visits_t){};
	pthread_mutex_unlock(&door->lock);
	return visits;
}

static void close_all(fds_t *fds)
{
	EACH (fd, *fds)
		close(*fd);
	free(fds->at);
	*fds = (fds_t){};
}

void door_shut(struct door *door)
{
	if (door->address.path)
		unlink(door->address.path);
	if (door->is_open) {
		eventfd_write(door->bell, 1);
		pthread_join(door->thread, NULL);
		epoll_ctl(door->events, EPOLL_CTL_DEL, door->bell, NULL);
		for (int round = 0; round < LAST_ROUNDS && serve_one(door, 0); round++)
			;
	}
	door->is_open = false;
	close_all(&door->listeners);
	close_all(&door->callers);
}

void door_free(struct door *door)
{
	if (!door)
		return;
	door_shut(door);
	EACH (arrival, door->arrivals)
		close(arrival->fd);
	close(door->bell);
	close(door->events);
	free(door->arrivals.at);
	free(door->visits.at);
	free(door->address.name);
	free(door->address.path);
	free(door);
}
