/* Serves the control socket, on a thread of its own. */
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

struct control_socket {
	struct control_address address;
	const int *fds;
	pid_t only;
	int events, bell; /* an epoll, and an eventfd that ends the thread */
	fds_t listeners, callers;
	pthread_t thread;
	bool is_open;
	pthread_mutex_t lock; /* of what follows */
	arrivals_t arrivals;
	check_ins_t check_ins;
};

/* Set in the data of an event that is a listener's. */
#define LISTENS (1ULL << 32)

struct control_socket *control_new(const char *folder)
{
	struct control_socket *control = xmalloc(sizeof(*control));
	uint64_t drawn[3] = {};

	getrandom(drawn, sizeof(drawn), 0);
	*control = (struct control_socket){ .events = -1,
					    .bell = -1,
					    .lock = PTHREAD_MUTEX_INITIALIZER };
	snprintf(control->address.token, sizeof(control->address.token),
		 "%016" PRIx64 "%016" PRIx64, drawn[0], drawn[1]);
	control->address.name = formatted("funcstat-%016" PRIx64, drawn[2]);
	control->address.path = folder ? formatted("%s/door-%016" PRIx64, folder, drawn[2]) : NULL;
	return control;
}

const struct control_address *control_address(const struct control_socket *control)
{
	return &control->address;
}

static void add_check_in(struct control_socket *control, pid_t pid, int error)
{
	pthread_mutex_lock(&control->lock);
	APPEND(control->check_ins, { pid, error });
	pthread_mutex_unlock(&control->lock);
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
static int add_arrival(struct control_socket *control, pid_t pid, int theirs)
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
	pthread_mutex_lock(&control->lock);
	APPEND(control->arrivals, { pid, fd });
	pthread_mutex_unlock(&control->lock);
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

int control_hand_out(struct control_socket *control, int socket, pid_t pid)
{
	int fd = memfd_create(RESULTS_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	bool made = fd >= 0 && !ftruncate(fd, (off_t)MIN(RESULTS_SIZE, limit_of(RLIMIT_FSIZE))) &&
		    write(fd, &(uint64_t){ RESULTS_MAGIC }, sizeof(uint64_t)) > 0 &&
		    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
	int fds[] = { control->fds[MEMORY_PLAN], control->fds[MEMORY_RUN_COUNTERS], fd };
	int error = !made ? errno : add_arrival(control, pid, fd) ?: send_memories(socket, fds);

	close(fd);
	return error;
}

/* Returns whether more may come. */
static bool answer(struct control_socket *control, int caller,
		   const struct control_message *request, int given)
{
	struct ucred peer = {};
	int error = 0;

	getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (memcmp(request->token, control->address.token, HOOK_TOKEN) != 0 ||
	    (control->only && peer.pid != control->only))
		return false;
	if (request->kind == KNOCK_JOIN) {
		add_check_in(control, peer.pid, 0);
		error = control_hand_out(control, caller, peer.pid);
	} else {
		error = request->kind == KNOCK_FAILED ? (int)request->error
			: given < 0		      ? EMFILE
						      : add_arrival(control, peer.pid, given);
	}
	if (error)
		add_check_in(control, peer.pid, error);
	return !error && request->kind == KNOCK_JOIN;
}

static void dismiss(struct control_socket *control, int caller)
{
	size_t kept = 0;

	EACH (other, control->callers)
		if (*other != caller)
			control->callers.at[kept++] = *other;
	control->callers.count = kept;
	epoll_ctl(control->events, EPOLL_CTL_DEL, caller, NULL);
	close(caller);
}

static void receive_request(struct control_socket *control, int caller)
{
	struct control_message request = {};
	struct {
		_Alignas(struct cmsghdr) char header[CMSG_LEN(0)];
		int fd;
	} rights = { .fd = -1 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &request, sizeof(request) },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t size = recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (size < 0 ? errno != EAGAIN : !answer(control, caller, &request, rights.fd))
		dismiss(control, caller);
	close(rights.fd);
}

static void watch(const struct control_socket *control, int fd, uint64_t mark)
{
	epoll_ctl(control->events, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ EPOLLIN, { .u64 = mark | (uint32_t)fd } });
}

static void let_in(struct control_socket *control, int listener)
{
	int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	/* Any user can connect and then send nothing. */
	if (control->callers.count == MOST_WAITING || (caller < 0 && control->callers.count))
		dismiss(control, control->callers.at[0]);
	if (caller < 0)
		return;
	watch(control, *APPEND(control->callers, caller), 0);
	receive_request(control, caller);
}

/* Returns false once the thread is told to end, or on a timeout. */
static bool serve_one(struct control_socket *control, int timeout)
{
	struct epoll_event event;
	int count = epoll_wait(control->events, &event, 1, timeout);

	if (count <= 0 || (int)event.data.u64 == control->bell)
		return count < 0 && errno == EINTR;
	(event.data.u64 & LISTENS ? let_in : receive_request)(control, (int)event.data.u64);
	return true;
}

static void *keep_socket_address(void *context)
{
	while (serve_one(context, -1))
		;
	return NULL;
}

static bool listen_at(struct control_socket *control, const char *name, bool abstract)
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
	watch(control, *APPEND(control->listeners, fd), LISTENS);
	return true;
}

int control_open(struct control_socket *control, const int *fds, pid_t only)
{
	sigset_t all, before;

	control->fds = fds;
	control->only = only;
	control->events = epoll_create1(EPOLL_CLOEXEC);
	watch(control, control->bell = eventfd(0, EFD_CLOEXEC), 0);
	if (control->bell < 0 || !listen_at(control, control->address.name, true) ||
	    (control->address.path && !listen_at(control, control->address.path, false)))
		return fail("cannot make a socket for the hooks: %s", error_text(errno));
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&control->thread, NULL, keep_socket_address, control);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	control->is_open = !error;
	return error ? fail("cannot start a thread: %s", strerror(error)) : 0;
}

void control_extend_to(struct control_socket *control, pid_t pid)
{
	SCOPED char *path = formatted("/proc/%d/ns/net", pid);
	int ours = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC),
	    theirs = open(path, O_RDONLY | O_CLOEXEC);

	/* This fails if funcstat listens in that namespace already, which is as good. */
	if (ours >= 0 && !setns(theirs, CLONE_NEWNET)) {
		listen_at(control, control->address.name, true);
		setns(ours, CLONE_NEWNET);
	}
	close(theirs);
	close(ours);
}

arrivals_t control_take_arrivals(struct control_socket *control)
{
	pthread_mutex_lock(&control->lock);
	arrivals_t arrivals = control->arrivals;

	control->arrivals = (arrivals_t){};
	pthread_mutex_unlock(&control->lock);
	return arrivals;
}

check_ins_t control_take_check_ins(struct control_socket *control)
{
	pthread_mutex_lock(&control->lock);
	check_ins_t check_ins = control->check_ins;

	control->check_ins = (check_ins_t){};
	pthread_mutex_unlock(&control->lock);
	return check_ins;
}

static void close_all(fds_t *fds)
{
	EACH (fd, *fds)
		close(*fd);
	free(fds->at);
	*fds = (fds_t){};
}

void control_shut(struct control_socket *control)
{
	if (control->address.path)
		unlink(control->address.path);
	if (control->is_open) {
		eventfd_write(control->bell, 1);
		pthread_join(control->thread, NULL);
		epoll_ctl(control->events, EPOLL_CTL_DEL, control->bell, NULL);
		for (int round = 0; round < LAST_ROUNDS && serve_one(control, 0); round++)
			;
	}
	control->is_open = false;
	close_all(&control->listeners);
	close_all(&control->callers);
}

void control_free(struct control_socket *control)
{
	if (!control)
		return;
	control_shut(control);
	EACH (arrival, control->arrivals)
		close(arrival->fd);
	close(control->bell);
	close(control->events);
	free(control->arrivals.at);
	free(control->check_ins.at);
	free(control->address.name);
	free(control->address.path);
	free(control);
}
