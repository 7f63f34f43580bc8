/* The page of top that explains a function. That is a run of its own, with other programs and maps.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/top_keys.h"

#define SECONDS "3"

static void say(struct top *top, char *text)
{
	free(top->screen.explanation);
	top->screen.explanation = text;
	top->screen.scrolled = 0;
}

static char *target_of(const struct top *top, const struct line *line)
{
	const struct object *object = line->handle;
	uint64_t address = line->address;

	EACH (target, top->run.targets) {
		if (strcmp(target->name, line->name) != 0 ||
		    strcmp(target_object(target), line->object) != 0)
			continue;
		object = target->object;
		address = target->span || target->ifunc ? 0 : target->address;
	}
	if (!object)
		return concat("k:", line->name, NULL);
	return address ? formatted("%s:%#" PRIx64, object->path, address)
		       : concat(object->path, ":", line->name, NULL);
}

static void add_option(struct strings *words, const char *option, char *value)
{
	APPEND(*words, xstrdup(option));
	APPEND(*words, value);
}

static char *spell_cpus(const cpu_set_t *cpus)
{
	SCOPED char *list = xstrdup("");

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		SCOPED char *own = CPU_ISSET(cpu, cpus) ? formatted(",%d", cpu) : NULL;

		list = reconcat(list, list, own, NULL);
	}
	return xstrdup(list + 1);
}

static struct strings words_for(const struct top *top, const struct line *line)
{
	const struct options *options = top->run.options;
	struct strings words = {};

	add_option(&words, "funcstat", xstrdup("explain"));
	add_option(&words, "--duration=" SECONDS, target_of(top, line));
	if (top->run.plan.command)
		add_option(&words, "-p", formatted("%d", top->run.plan.command));
	EACH (pid, options->pids)
		add_option(&words, "-p", formatted("%d", *pid));
	EACH (tid, options->tids)
		add_option(&words, "-t", formatted("%d", *tid));
	if (CPU_COUNT(&options->cpus))
		add_option(&words, "-C", spell_cpus(&options->cpus));
	if (options->cgroup)
		add_option(&words, "-G", xstrdup(options->cgroup));
	EACH (condition, options->query.conditions)
		add_option(&words, "--where", xstrdup(*condition));
	APPEND(words, xstrdup(top->run.plan.inherit ? "--inherit" : "--no-inherit"));
	APPEND(words, NULL);
	return words;
}

void top_explain(struct top *top)
{
	const struct line *line = top->table.selected;
	posix_spawn_file_actions_t actions;
	bool hooked = top->run.plan.patcher || top->picks.session;

	top_explain_stop(top);
	if (hooked || !line || (!line->subject && !line->address)) {
		say(top, xstrdup(hooked ? "\nexplain needs probes, and this run has hooks.\n"
					: "\nSelect a function that has a symbol.\n"));
		return;
	}
	SCOPED_STRINGS words = words_for(top, line);

	top->explanation = memfd_create("explanation", MFD_CLOEXEC);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, top->explanation, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, top->explanation, STDERR_FILENO);
	int error =
		posix_spawn(&top->explainer, "/proc/self/exe", &actions, NULL, words.at, environ);

	top->run.child.spared = top->explainer;
	posix_spawn_file_actions_destroy(&actions);
	say(top, error ? formatted("\nCannot start funcstat explain: %s\n", strerror(error))
		       : formatted("\nWatching the calls of %s for " SECONDS " seconds...\n",
				   line->name));
}

void top_explain_poll(struct top *top)
{
	if (!top->explainer || waitpid(top->explainer, NULL, WNOHANG) <= 0)
		return;
	off_t size = lseek(top->explanation, 0, SEEK_END);
	char *text = xcalloc(size + 1, 1);

	if (pread(top->explanation, text, size, 0) < 0)
		*text = '\0';
	say(top, text);
	close(top->explanation);
	top->run.child.spared = top->explainer = 0;
}

void top_explain_stop(struct top *top)
{
	if (!top->explainer)
		return;
	kill(top->explainer, SIGKILL);
	waitpid(top->explainer, NULL, 0);
	close(top->explanation);
	top->run.child.spared = top->explainer = 0;
}
