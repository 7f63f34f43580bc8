/* Talks to the control socket, which hands out the plan and takes a child's results. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "runtime/hooks/internal.h"

struct rights {
	size_t length;
	int level, type;
	int fds[HOOK_MEMORIES + 1];
};

_Static_assert(offsetof(struct rights, fds) == CMSG_LEN(0), "it is a control message");

long control_receive(long socket, int flags, int fds[HOOK_MEMORIES])
{
	struct rights rights = { .fds = { -1, -1, -1 } };
	char byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(HOOK_MEMORIES * sizeof(int)) };
	long size = SYS(recvmsg, socket, (long)&message, flags | MSG_CMSG_CLOEXEC);

	for (int i = 0; i < HOOK_MEMORIES; i++)
		fds[i] = rights.fds[i];
	if (size <= 0 || !(message.msg_flags & MSG_CTRUNC))
		return size < 0 ? size : fds[MEMORY_RESULTS] < 0 ? -EPIPE : 0;
	/* The kernel does not say whether it found no number, or a security module said no. */
	long spare = SYS(dup, socket);

	SYS(close, spare);
	return spare < 0 ? spare : -EACCES;
}

long control_connect(const char *name, bool abstract)
{
	struct sockaddr_un address = { AF_UNIX };
	char *end = copy_text(address.sun_path + abstract, name, sizeof(address.sun_path) - 1);
	long socket = SYS(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (socket < 0)
		return socket;
	long error = SYS(connect, socket, (long)&address, end - (char *)&address);

	if (error)
		SYS(close, socket);
	return error ?: socket;
}

long control_request_plan(long socket, const char *token, enum knock_kind kind, int error_or_fd)
{
	struct control_message request = { .kind = kind, .error = error_or_fd };
	struct rights rights = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, { error_or_fd } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &request, sizeof(request) },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = kind == KNOCK_RESULTS ? rights.length : 0 };

	for (int i = 0; i < HOOK_TOKEN && token[i]; i++)
		request.token[i] = token[i];
	long size = SYS(sendmsg, socket, (long)&message, MSG_NOSIGNAL);

	return size < 0 ? size : 0;
}
