/* Loads the agent into a JVM, by the protocol that jcmd uses. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "backend/agents/internal.h"

enum {
	LOOK_MS = 20,
	LISTENER_PATIENCE_MS = 10000
};

char *java_install(const struct meeting *meeting)
{
	SCOPED char *library = carried_write(&meeting->folder, "java", ".so", CARRIED(java_agent)),
		    *jar = library ? carried_write(&meeting->folder, "weaver", ".jar",
						   CARRIED(java_weaver))
				   : NULL;

	return jar ? concat(library, "=", meeting->path, ",", jar, NULL) : NULL;
}

/* Returns -1 unless it is that JVM which listens. One that has ended can have left its socket. */
static int connect_to(int folder, pid_t pid)
{
	struct sockaddr_un address = { AF_UNIX };
	SCOPED char *name = formatted(".java_pid%d", own_id(pid));
	int file = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC),
	    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct ucred peer = {};

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
	if (!connect(connection, (struct sockaddr *)&address, sizeof(address)))
		getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer,
			   &(socklen_t){ sizeof(peer) });
	close(file);
	if (peer.pid == pid)
		return connection;
	close(connection);
	return -1;
}

static bool has_word(pid_t pid, const char *file, const char *word)
{
	SCOPED char *path = formatted("/proc/%d/%s", pid, file), *item = NULL;
	SCOPED_FILE *items = fopen(path, "re");

	for (size_t size = 0; items && getdelim(&item, &size, '\0', items) > 0;)
		if (strstr(item, word))
			return true;
	return false;
}

/* SIGQUIT would kill a JVM that does not catch it, and have one that forbids this dump its threads.
 */
static const char *against_signal(pid_t pid)
{
	static const char forbidding[] = "+DisableAttachMechanism";
	SCOPED char *caught = read_field("SigCgt", "/proc/%d/status", pid);

	if (has_word(pid, "cmdline", forbidding) || has_word(pid, "environ", forbidding))
		return "it was started with -XX:+DisableAttachMechanism";
	return strtoull(caught ?: "0", NULL, 16) >> (SIGQUIT - 1) & 1
		       ? NULL
		       : "it is not ready to be asked";
}

/* A JVM starts its listener if it finds that file when the signal comes. */
static int start_listener(int folder, pid_t pid)
{
	SCOPED char *name = formatted(".attach_pid%d", own_id(pid));
	const char *problem = against_signal(pid);
	int connection = -1,
	    file = problem ? -1
			   : openat(folder, name,
				    O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);

	if (!problem && (file < 0 || kill(pid, SIGQUIT)))
		problem = error_text(errno);
	for (int ms = 0; !problem && (connection = connect_to(folder, pid)) < 0; ms += LOOK_MS) {
		usleep(LOOK_MS * 1000);
		problem = ms >= LISTENER_PATIENCE_MS || is_interrupted()
				  ? "it did not start its listener"
				  : NULL;
	}
	if (file >= 0) {
		close(file);
		unlinkat(folder, name, 0);
	}
	return problem ? fail("cannot attach to the JVM %d: %s. It can still be measured as a "
			      "command",
			      pid, problem)
		       : connection;
}

/* The JVM replies only once the agent has started, or has failed to. */
static char *await_agent(const struct meeting *meeting, int connection, pid_t pid)
{
	char reply[LONGEST_POST] = "";

	for (int ms = 0; ms < AGENT_PATIENCE_MS && !is_interrupted(); ms += LOOK_MS) {
		char *answer = meeting_hold(meeting, LOOK_MS);

		if (answer)
			return answer;
		if (poll(&(struct pollfd){ connection, POLLIN }, 1, 0) > 0) {
			recv(connection, reply, sizeof(reply) - 1, MSG_WAITALL);
			break;
		}
	}
	for (char *end = reply; (end = strchr(end, '\n'));)
		*end = ' ';
	/* It begins with a number. */
	note("the JVM %d did not load the agent: %s. It can still be measured as a command", pid,
	     *reply ? reply + strspn(reply, "-0123456789 ")
		    : "it gave no answer, as it does to other users");
	return NULL;
}

char *java_enter(const struct meeting *meeting, const struct program *program)
{
	SCOPED char *root = formatted("/proc/%d/root", program->pid),
		    *agent = java_install(meeting);

	if (!agent)
		return NULL;
	int folder = open_in_root(root, "/tmp"), connection = connect_to(folder, program->pid);

	connection = connection < 0 ? start_listener(folder, program->pid) : connection;
	close(folder);
	if (connection < 0)
		return NULL;
	char *options = agent;
	const char *library = strsep(&options, "="),
		   *words[] = { "1", "load", library, "true", options };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		send(connection, words[i], strlen(words[i]) + 1, MSG_NOSIGNAL);
	char *answer = await_agent(meeting, connection, program->pid);

	close(connection);
	return answer;
}
