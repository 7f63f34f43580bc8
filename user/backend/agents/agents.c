/* Starts agents: by a command's environment, or in a process that runs. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backend/agents/internal.h"
#include "support/text.h"

struct agents *agents_new(enum language language, bool only_lists)
{
	struct agents *agents = xcalloc(1, sizeof(*agents));
	int fd = agents->board_fd = memfd_create("funcstat-board", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	void *board =
		fd < 0 || ftruncate(fd, sizeof(*agents->board)) ||
				fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
			? MAP_FAILED
			: mmap(NULL, sizeof(*agents->board), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			       0);

	if (board == MAP_FAILED) {
		note("cannot make memory to share with the program: %s", error_text(errno));
		close(fd);
		free(agents);
		return NULL;
	}
	agents->language = language;
	agents->only_lists = only_lists;
	agents->board = board;
	pthread_mutex_init(&agents->lock, NULL);
	return agents;
}

void agents_free(struct agents *agents)
{
	if (!agents)
		return;
	if (agents->host) {
		shutdown(agents->meeting.listener, SHUT_RDWR);
		pthread_join(agents->host, NULL);
	}
	meeting_close(&agents->meeting);
	munmap(agents->board, sizeof(*agents->board));
	close(agents->board_fd);
	strings_free(&agents->refusals);
	for (size_t kind = 0; kind < ARRAY_SIZE(agents->posts); kind++)
		strings_free(&agents->posts[kind]);
	free(agents);
}

static struct meeting meeting_for(const struct agents *agents, const int fds[2], pid_t ancestor)
{
	return (struct meeting){ .fds = { fds[0], fds[1], agents->board_fd },
				 .ancestor = ancestor,
				 .only_lists = agents->only_lists };
}

static void *host_all(void *context)
{
	struct agents *agents = context;

	for (char *answer; (answer = meeting_hold(&agents->meeting, -1));) {
		pthread_mutex_lock(&agents->lock);
		agents->joined += !*answer;
		if (*answer)
			strings_add_once(&agents->refusals, answer);
		else
			free(answer);
		pthread_mutex_unlock(&agents->lock);
	}
	return NULL;
}

/* Before what the variable has already, from hooks or from the user. */
static void add_to(struct strings *environment, const char *name, const char *value,
		   const char *separator)
{
	SCOPED char *start = concat(name, "=", NULL);
	const char *rest = getenv(name);

	EACH (setting, *environment) {
		if (starts_with(*setting, start)) {
			*setting = reconcat(*setting, *setting, separator, value, NULL);
			return;
		}
	}
	APPEND(*environment, concat(start, value, rest ? separator : "", rest ?: "", NULL));
}

int agents_expect_command(struct agents *agents, const int fds[2], struct strings *environment)
{
	struct meeting *meeting = &agents->meeting;
	sigset_t all, before;

	*meeting = meeting_for(agents, fds, getpid());
	SCOPED char *agent = meeting_open(meeting, "")		 ? NULL
			     : agents->language == LANGUAGE_JAVA ? java_install(meeting)
								 : python_install(meeting);

	if (!agent)
		return -1;
	if (agents->language == LANGUAGE_JAVA) {
		SCOPED char *option = concat("-agentpath:", agent, NULL);

		add_to(environment, "JAVA_TOOL_OPTIONS", option, " ");
	} else {
		add_to(environment, "LD_PRELOAD", agent, ":");
		/* AddressSanitizer insists on coming first, for the sake of libraries that replace
		 * malloc. */
		add_to(environment, "ASAN_OPTIONS", "verify_asan_link_order=0", ":");
		APPEND(*environment, concat(PYTHON_VARIABLE "=", meeting->path, NULL));
	}
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&agents->host, NULL, host_all, agents);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error ? fail("cannot start a thread: %s", error_text(error)) : 0;
}

int agents_enter(struct agents *agents, const int fds[2], const struct program *program)
{
	struct meeting meeting = meeting_for(agents, fds, program->pid);
	SCOPED char *root = formatted("/proc/%d/root", process_live_thread(program->pid));
	SCOPED char *answer = meeting_open(&meeting, root)	  ? NULL
			      : agents->language == LANGUAGE_JAVA ? java_enter(&meeting, program)
								  : python_enter(&meeting, program);

	meeting_close(&meeting);
	agents->running = true;
	agents->joined += answer && !*answer;
	return !answer	 ? -1
	       : *answer ? fail("cannot measure process %d: %s", program->pid, answer)
			 : 0;
}

uint64_t agents_overhead(const struct agents *agents)
{
	return LOAD(agents->board->overhead);
}
