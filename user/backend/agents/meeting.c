/* The socket at which an agent gets funcstat's memory. It reaches into a container, and to any
 * user. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "backend/agents/internal.h"

int meeting_open(struct meeting *meeting, const char *root)
{
	struct sockaddr_un address = { AF_UNIX };

	if (carried_open(&meeting->folder, root))
		return -1;
	meeting->name = concat("agent-", random_name().text, NULL);
	meeting->path = concat(meeting->folder.path, "/", meeting->name, NULL);
	meeting->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s",
		 meeting->folder.fd, meeting->name);
	/* Not chmod(), which would follow a link that a container had put there. */
	mode_t mask = umask(0);
	int error = bind(meeting->listener, (struct sockaddr *)&address, sizeof(address)) ||
		    listen(meeting->listener, SOMAXCONN);

	umask(mask);
	return error ? fail("cannot make the socket %s: %s", meeting->path, error_text(errno)) : 0;
}

void meeting_close(struct meeting *meeting)
{
	if (meeting->name) {
		unlinkat(meeting->folder.fd, meeting->name, 0);
		close(meeting->listener);
	}
	carried_close(&meeting->folder);
	free(meeting->name);
	free(meeting->path);
}

static bool is_expected(const struct meeting *meeting, int connection)
{
	struct ucred peer = {};

	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	while (peer.pid && peer.pid != meeting->ancestor) {
		SCOPED char *parent = read_field("PPid", "/proc/%d/status", peer.pid);

		peer.pid = (pid_t)strtol(parent ?: "0", NULL, 10);
	}
	return peer.pid;
}

static void hand_out(const struct meeting *meeting, int connection)
{
	char space[CMSG_SPACE(sizeof(meeting->fds))] __attribute__((aligned)) = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)&meeting->only_lists, 1 },
				  .msg_iovlen = 1,
				  .msg_control = space,
				  .msg_controllen = sizeof(space) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(meeting->fds)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), meeting->fds, sizeof(meeting->fds));
	sendmsg(connection, &message, MSG_NOSIGNAL);
}

static bool is_readable(int fd, int ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, ms)) > 0;
}

char *meeting_hold(const struct meeting *meeting, int ms)
{
	char answer[LONGEST_POST] = "";
	int connection;

	for (;;) {
		if (!is_readable(meeting->listener, ms) ||
		    (connection = accept4(meeting->listener, NULL, NULL, SOCK_CLOEXEC)) < 0)
			return NULL;
		if (is_expected(meeting, connection))
			break;
		close(connection);
	}
	hand_out(meeting, connection);
	bool answers = is_readable(connection, AGENT_PATIENCE_MS) &&
		       read(connection, answer, sizeof(answer) - 1) > 0;

	close(connection);
	return xstrdup(answers ? answer : "it ended, or its agent did not answer");
}
