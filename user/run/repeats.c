/* Makes each run of a series in a worker process. */
#include "run/repeats.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run/run.h"
#include "support/diag.h"
#include "support/text.h"

enum {
	LAST_SAID = 4096 /* bytes */
};

static volatile sig_atomic_t interrupted, worker;

static void interrupt(int number)
{
	interrupted = true;
	if (worker > 0)
		kill(worker, number);
}

void repeats_catch_signals(void)
{
	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);
}

struct repeats repeats_open(const struct request *request, save_t *save, bool quiet)
{
	return (struct repeats){ *request, save, memfd_create("runs", MFD_CLOEXEC),
				 quiet ? memfd_create("said", MFD_CLOEXEC) : -1 };
}

static int save_total(void *context, struct profile *total)
{
	const struct repeats *repeats = context;
	FILE *file = fdopen(repeats->results, "w");

	profile_tidy(total);
	repeats->save(file, total);
	return fflush(file) ? fail("cannot keep the run: %s", error_text(errno)) : 0;
}

static void empty(int fd)
{
	if (fd >= 0 && !ftruncate(fd, 0))
		lseek(fd, 0, SEEK_SET);
}

static _Noreturn void work(struct repeats *repeats)
{
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	if (repeats->said >= 0) {
		int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);

		dup2(nowhere, STDIN_FILENO);
		dup2(nowhere, STDOUT_FILENO);
		dup2(repeats->said, STDERR_FILENO);
	}
	/* Later runs would only repeat the first one's notes. */
	diag_hold(repeats->count && repeats->said < 0);
	int status = run_measure(&repeats->request, &(struct receiver){ save_total, repeats });

	if (diag_hold(false) && lseek(repeats->results, 0, SEEK_CUR) == repeats->before)
		note("%s", diag_last());
	_exit(status);
}

void repeats_begin(struct repeats *repeats)
{
	repeats->before = lseek(repeats->results, 0, SEEK_CUR);
	empty(repeats->said);
	fflush(stdout);
	if (!(worker = repeats->worker = fork()))
		work(repeats);
}

enum ending repeats_end(struct repeats *repeats, int *status)
{
	off_t before = repeats->before;
	bool waited = repeats->worker > 0 && waitpid(repeats->worker, status, 0) > 0;

	worker = repeats->worker = 0;
	*status = waited && WIFEXITED(*status) ? WEXITSTATUS(*status) : EXIT_FAILURE;
	if (!waited) {
		note("cannot start a run: %s", strerror(errno));
		return RUN_REFUSED;
	}
	/* A partial run would skew the figures, so drop it. */
	if (interrupted && repeats->count && !ftruncate(repeats->results, before))
		return RUN_INTERRUPTED;
	if (lseek(repeats->results, 0, SEEK_CUR) == before)
		return interrupted ? RUN_INTERRUPTED : RUN_REFUSED;
	repeats->count++;
	return interrupted ? RUN_INTERRUPTED : *status ? RUN_FAILED : RUN_DONE;
}

enum ending repeats_run(struct repeats *repeats, int *status)
{
	*status = EXIT_FAILURE;
	if (interrupted)
		return RUN_INTERRUPTED;
	repeats_begin(repeats);
	return repeats_end(repeats, status);
}

void repeats_clear(struct repeats *repeats)
{
	empty(repeats->results);
	repeats->count = 0;
}

int repeats_read(const struct repeats *repeats, struct saved *saved)
{
	SCOPED char *path = formatted("/proc/self/fd/%d", repeats->results);

	return saved_read(saved, &(struct strings){ &path, 1, 1 });
}

static struct strings last_lines(const struct repeats *repeats)
{
	char said[LAST_SAID + 1] = "";
	struct strings lines = {};

	if (pread(repeats->said, said, LAST_SAID,
		  MAX(lseek(repeats->said, 0, SEEK_END) - LAST_SAID, 0)) < 0)
		return lines;
	for (char *rest = said, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			APPEND(lines, text_for_terminal(line));
	return lines;
}

void repeats_show_errors(const struct repeats *repeats)
{
	SCOPED_STRINGS lines = last_lines(repeats);

	EACH (line, lines)
		fprintf(stderr, "%s\n", *line);
}

char *repeats_last_error(const struct repeats *repeats)
{
	SCOPED_STRINGS lines = last_lines(repeats);

	return xstrdup(lines.count ? lines.at[lines.count - 1] : "the run failed");
}

void repeats_close(struct repeats *repeats)
{
	close(repeats->results);
	if (repeats->said >= 0)
		close(repeats->said);
}
