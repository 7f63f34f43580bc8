/*
 * Names the programs that did not load the runtime, each with its cause. The runtime records the
 * calls of exec that go through libc, and the kernel tells of the others where perf is permitted.
 */
#include <stdint.h>

#include <libiberty/splay-tree.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "backend/hooks/internal.h"
#include "process/mapping_events.h"
#include "sites/safety.h"
#include "support/notes.h"
#include "support/text.h"

/* What is known of one process. Its events can arrive in any order. */
struct history {
	int owed;  /* its execs, less the programs that have checked in */
	int error; /* for which one of those has not joined */
	struct strings programs;
};

struct execs {
	pid_t only; /* or 0 */
	struct mapping_events events;
	splay_tree histories; /* by pid */
};

struct unreached {
	char *cause, *path;
	uint32_t pid;
};

typedef ARRAY(struct unreached) unreached_t;

static void history_free(splay_tree_value value)
{
	strings_free(&((struct history *)value)->programs);
	free((void *)value);
}

static struct history *history_of(const struct execs *execs, pid_t pid)
{
	splay_tree_node node =
		splay_tree_lookup(execs->histories, pid)
			?: splay_tree_insert(execs->histories, pid,
					     (splay_tree_value)xcalloc(1, sizeof(struct history)));

	return (struct history *)node->value;
}

struct execs *execs_watch(const struct plan *plan)
{
	struct execs *execs = xmalloc(sizeof(*execs));
	bool may_exec = false;

	*execs = (struct execs){ plan->no_children ? plan->command : 0,
				 .histories = splay_tree_new(splay_tree_compare_ints, NULL,
							     history_free) };
	EACH (program, *plan->programs)
		may_exec = may_exec || !program_stays_alone(program) || !program_is_plain(program);
	if (may_exec && plan->command)
		mapping_events_open(&execs->events, plan->command);
	return execs;
}

static void see_exec(void *context, pid_t pid)
{
	const struct execs *execs = context;

	if (!execs->only || pid == execs->only)
		history_of(execs, pid)->owed++;
}

static void see_mapping(void *context, pid_t pid, const struct mapping *mapping)
{
	static const char *const others[] = { "*.so", "*.so.*", "//*", "/memfd:*", "[!/]*", NULL };

	if (!is_listed(mapping->path, others))
		strings_add_once(&history_of(context, pid)->programs, xstrdup(mapping->path));
}

void execs_poll(struct execs *execs, struct control_socket *control)
{
	mapping_events_read(&execs->events,
			    &(struct mapping_reader){ see_mapping, .context = execs, see_exec });
	check_ins_t check_ins = control_take_check_ins(control);

	EACH (check_in, check_ins) {
		struct history *history = history_of(execs, check_in->pid);

		history->owed -= !check_in->error;
		history->error = history->error ?: check_in->error;
	}
	free(check_ins.at);
}

/* What in the file itself keeps the runtime out, or NULL. */
static const char *obstacle_in(const char *path)
{
	struct catalog catalog = {};
	const struct object *object = catalog_try(&catalog, "", path);
	struct stat status = {};
	const char *cause = NULL;

	stat(path, &status);
	if (status.st_mode & (S_ISUID | S_ISGID) ||
	    getxattr(path, "security.capability", NULL, 0) > 0)
		cause = "A program that gains privileges ignores LD_PRELOAD";
	else if (object && object_is_static(object))
		cause = "A static program loads no runtime";
	catalog_free(&catalog);
	return cause;
}

static char *cause_of(const struct hooked *hooked, const struct history *history,
		      const struct hook_exec *record, const char **path)
{
	static const char *const obstacles[] = {
		[EXEC_FILTERED] =
			"A new seccomp filter could kill a program for loading the runtime",
		[EXEC_UNSEEN] = "The runtime's file cannot be seen from there, as in a chroot",
		[EXEC_CROWDED] = "The environment was too large to add LD_PRELOAD to",
	};

	if (history->error)
		return formatted("The runtime could not start: %s", error_text(history->error));
	if (hooked_attaches(hooked))
		return xstrdup("A running process loses its hooks when it calls exec");
	/* Of a script, the kernel has named the interpreter. */
	EACH (program, history->programs)
		if (obstacle_in(*program))
			return xstrdup(obstacle_in(*path = *program));
	return xstrdup(obstacle_in(*path)
			       ?: !record ? "The parent called exec without libc, and did not pass LD_PRELOAD on"
					  : obstacles[record->obstacle % ARRAY_SIZE(obstacles)]
						    ?: "The runtime was not loaded, or could not reach funcstat in time");
}

static void add_unreached(const struct hooked *hooked, unreached_t *list, uint32_t pid,
			  const struct hook_exec *record)
{
	struct history *history = history_of(hooked->execs, (pid_t)pid);
	const char *path = record ? record->path
			   : history->programs.count
				   ? history->programs.at[history->programs.count - 1]
				   : "a child";
	char *cause = cause_of(hooked, history, record, &path);

	APPEND(*list, { cause, xstrdup(path), pid });
	history->owed--;
	history->error = 0;
}

static unreached_t list_unreached(const struct hooked *hooked)
{
	const struct run_counters *run_counters = hooked_run_counters(hooked);
	splay_tree histories = hooked->execs->histories;
	unreached_t list = {};

	for (int i = 0; run_counters && i < HOOK_EXECS; i++) {
		struct hook_exec record =
			*(const volatile struct hook_exec *)&run_counters->execs[i];

		record.path[sizeof(record.path) - 1] = '\0';
		if (record.pid)
			add_unreached(hooked, &list, record.pid, &record);
	}
	/* A record has the id from inside a container, or none, so the rest could be those again.
	 */
	size_t unmatched = 0;

	for (splay_tree_node node = splay_tree_min(histories); node;
	     node = splay_tree_successor(histories, node->key))
		unmatched += ((struct history *)node->value)->owed < 0;
	for (splay_tree_node node = splay_tree_min(histories); node;
	     node = splay_tree_successor(histories, node->key)) {
		const struct history *history = (const struct history *)node->value;

		if (history->error || (history->owed > 0 && !(unmatched && unmatched--)))
			add_unreached(hooked, &list, node->key, NULL);
	}
	return list;
}

static int compare_causes(const void *left, const void *right)
{
	const struct unreached *a = left, *b = right;

	return strcmp(a->cause, b->cause) ?: COMPARE(a->pid, b->pid);
}

/* Of those from `first` on that have its cause. Returns how many there are. */
static size_t note_cause(struct strings *notes, const struct unreached *first, size_t left)
{
	SCOPED_STRINGS names = {};
	SCOPED_STRINGS processes = {};

	for (const struct unreached *one = first;
	     one < first + left && !strcmp(one->cause, first->cause); one++) {
		strings_add_once(&names, xstrdup(lbasename(one->path)));
		APPEND(processes, one->pid == UINT32_MAX
					  ? xstrdup(one->path)
					  : formatted("%s, process %u", one->path, one->pid));
	}
	SCOPED char *list = text_join(&names, MOST_NAMED);

	APPEND(*notes, note_with_list(&processes,
				      "the hooks did not reach %zu process%s (%s), whose calls are "
				      "missing. %s",
				      processes.count, processes.count == 1 ? "" : "es", list,
				      first->cause));
	return processes.count;
}

bool execs_note(const struct hooked *hooked)
{
	const struct run_counters *run_counters = hooked_run_counters(hooked);
	unreached_t list = list_unreached(hooked);
	uint32_t more = run_counters ? LOAD(run_counters->more_execs) : 0;

	SORT(list, compare_causes);
	for (size_t done = 0; done < list.count;)
		done += note_cause(hooked->plan->notes, list.at + done, list.count - done);
	if (more && (hooked->execs->events.lost || !hooked->execs->events.rings.count))
		APPEND(*hooked->plan->notes,
		       formatted("the hooks may have missed up to %u more program%s", more,
				 plural(more)));
	EACH (one, list) {
		free(one->cause);
		free(one->path);
	}
	free(list.at);
	return list.count;
}

void execs_free(struct execs *execs)
{
	if (!execs)
		return;
	mapping_events_close(&execs->events);
	splay_tree_delete(execs->histories);
	free(execs);
}
