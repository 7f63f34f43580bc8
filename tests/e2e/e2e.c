#include "e2e/e2e.h"

#include <fnmatch.h>
#include <ftw.h>
#include <glob.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
	PATIENCE_SECONDS = 240,
	POLL_US = 50000,
	SIGNALLED = 128
};

#define SECOND 1000000000L

char *out, *err;

static char folder[64];
static pid_t started[32];
static size_t started_count;

#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list arguments;                                                                 \
		char *result;                                                                      \
		va_start(arguments, format);                                                       \
		assert_true(vasprintf(&result, format, arguments) >= 0);                           \
		va_end(arguments);                                                                 \
		keep_text(result);                                                                 \
	})

char *text(const char *format, ...)
{
	return FORMATTED(format);
}

int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

char *read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char *content = NULL;
	size_t size = 0;

	if (!file)
		return "";
	bool empty = getdelim(&content, &size, '\0', file) < 0;

	fclose(file);
	keep_text(content);
	return empty ? "" : content;
}

/* In a process group of its own, so that all of it can be ended. */
static pid_t spawn(const char *command)
{
	pid_t pid = fork();

	/* kill() would take a -1 for every process. */
	assert_true(pid >= 0);
	if (!pid) {
		setpgid(0, 0);
		signal(SIGINT, SIG_DFL);
		/* dash has no pipefail. The guests' shell does. */
		if (freopen("/dev/null", "r", stdin))
			execl(getenv("FUNCSTAT_GUEST") ? "/bin/sh" : "/bin/bash", "sh", "-o",
			      "pipefail", "-c", command, NULL);
		_exit(1);
	}
	setpgid(pid, pid);
	return pid;
}

static void wake(int unused)
{
	(void)unused;
}

int finish(pid_t pid)
{
	int status;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake }, NULL);
	alarm(PATIENCE_SECONDS);
	if (waitpid(pid, &status, 0) != pid) {
		kill(-pid, SIGKILL);
		fail_msg("process %d did not end", pid);
	}
	alarm(0);
	for (size_t i = 0; i < started_count; i++)
		started[i] = started[i] == pid ? 0 : started[i];
	return WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

int sh(const char *format, ...)
{
	int status = finish(spawn(text("exec >.out 2>.err; %s", FORMATTED(format))));

	out = read_file(".out");
	err = read_file(".err");
	return status;
}

void must(const char *format, ...)
{
	char *command = FORMATTED(format);
	int status = sh("%s", command);

	if (status)
		fail_msg("status %d from: %s\n%s%s", status, command, out, err);
}

pid_t start(const char *format, ...)
{
	while (started_count && !started[started_count - 1])
		started_count--;
	assert_in_range(started_count, 0, sizeof(started) / sizeof(*started) - 1);
	return started[started_count++] = spawn(text("exec %s", FORMATTED(format)));
}

void await(const char *format, ...)
{
	char *command = FORMATTED(format);

	for (int64_t end = now() + PATIENCE_SECONDS / 4 * SECOND, asked; (asked = now()) < end;) {
		if (!sh("%s", command))
			return;
		/* In a guest, asking takes the CPU from what is awaited. */
		usleep(MAX(POLL_US, MIN(3 * (now() - asked), SECOND / 2) / 1000));
	}
	fail_msg("waited in vain for: %s\n%s%s", command, out, err);
}

pid_t start_waiting(const char *format, ...)
{
	unlink("started");
	unlink("ready");
	pid_t pid = start("env AWAIT=ready %s", FORMATTED(format));

	await("test -e started");
	return pid;
}

void refuses(int status, const char *message, const char *arguments)
{
	int actual = sh("funcstat %s", arguments);

	assert_contains(err, message);
	assert_lacks(err, "libbpf");
	assert_int_equal(actual, status);
}

bool has(const char *feature)
{
	static char *report;

	if (!report) {
		sh("funcstat doctor");
		report = strdup(out);
	}
	return strstr(report, text("\n%-14sok", feature));
}

void need_guest(void)
{
	need(getenv("FUNCSTAT_GUEST"), "a guest");
}

void need_disk(void)
{
	need_guest();
	need(!access("/sys/block/vda", F_OK), "a disk");
}

void need_host(void)
{
	need(getenv("STAGE"), "the host's tools");
}

bool has_exact_pmu(void)
{
	return has("pmu") && getenv("FUNCSTAT_GUEST");
}

void need_exact_pmu(void)
{
	need(has_exact_pmu(), "an exact PMU");
}

void need_program(const char *name)
{
	need(!sh("command -v %s", name), name);
}

bool hooked;
const char *budget;

json_object *measure(const char *format, ...)
{
	must("funcstat stat --json -o run.json %s %s %s", hooked ? "--hook" : "", budget,
	     FORMATTED(format));
	return parse_report(read_file("run.json"));
}

pid_t start_funcstat(const char *arguments, pid_t process)
{
	unlink("ready");
	pid_t funcstat =
		start("funcstat stat --json -o run.json %s %s -p %d --ready-file ready 2>said",
		      strstr(arguments, "--hook") ? budget : "", arguments, process);

	await("test -e ready || { cat said >&2; false; }");
	return funcstat;
}

json_object *stop_funcstat(pid_t funcstat)
{
	kill(funcstat, SIGINT);
	assert_int_equal(finish(funcstat), 0);
	return parse_report(read_file("run.json"));
}

json_object *trace(const char *format, ...)
{
	must("funcstat trace --json -o rows.json %s %s", hooked ? "--hook" : "", FORMATTED(format));
	return parse_lines(read_file("rows.json"));
}

json_object *json_of(const char *json)
{
	char *copy = strdup(json);

	for (char *c = copy; (c = strchr(c, '\''));)
		*c = '"';
	json_object *parsed = json_tokener_parse(copy);

	assert_non_null(parsed);
	free(copy);
	return keep_json(parsed);
}

json_object *row_labelled(json_object *report, const char *labels)
{
	for (size_t i = 0; i < row_count(report); i++) {
		json_object *target = json_object_array_get_idx(at(report, "targets"), i);

		if (json_object_equal(json_object_object_get(target, "labels"), json_of(labels)))
			return target;
	}
	fail_msg("no row has %s in %s", labels, json_object_to_json_string(report));
	return NULL;
}

int before_each(void **state)
{
	(void)state;
	hooked = false;
	budget = "";
	strcpy(folder, "/tmp/funcstat-test-XXXXXX");
	if (!mkdtemp(folder) || chdir(folder))
		return -1;
	glob_t workloads;
	int error = glob(text("%s/*", getenv("WORKLOADS")), 0, NULL, &workloads);

	for (size_t i = 0; !error && i < workloads.gl_pathc; i++)
		error = symlink(workloads.gl_pathv[i], basename(workloads.gl_pathv[i]));
	globfree(&workloads);
	return error;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

int after_each(void **state)
{
	(void)state;
	while (started_count) {
		pid_t pid = started[--started_count];

		if (pid && !kill(-pid, SIGKILL))
			finish(pid);
	}
	forget_since(NULL);
	return chdir("/") || nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

json_object *node(json_object *run, const char *wanted)
{
	json_object *tree = at(run, "tree");

	for (size_t i = 0; i < json_object_array_length(tree); i++) {
		json_object *path = at(tree, text("%zu/path", i));
		char *joined = "";

		for (size_t j = 0; path && j < json_object_array_length(path); j++)
			joined = text("%s%s%s", joined, j ? ";" : "", string(path, text("%zu", j)));
		if (!strcmp(joined, wanted))
			return json_object_array_get_idx(tree, i);
	}
	fail_msg("no node %s in %s", wanted, json_object_to_json_string(tree));
	return NULL;
}

/* The dynamic loader calls these before any constructor, and so before the hooks are there. */
static bool runs_early(const char *name)
{
	return !fnmatch("@(*_ifunc|*_ifunc "
			"*|__libc_early_init|__ctype_init|__lll_elision_init|__pthread_tunables_"
			"init|getrlimit)",
			name, FNM_EXTMATCH);
}

size_t assert_same_calls(json_object *by_hooks, json_object *by_probes)
{
	json_object *known = keep_json(json_object_new_object()), *theirs;
	size_t called = 0;

	for (size_t i = 0; i < row_count(by_probes); i++) {
		theirs = json_object_array_get_idx(at(by_probes, "targets"), i);
		json_object_object_add(known, string(theirs, "name"), json_object_get(theirs));
	}
	for (size_t i = 0; i < row_count(by_hooks); i++) {
		json_object *ours = json_object_array_get_idx(at(by_hooks, "targets"), i);

		if (runs_early(string(ours, "name")) ||
		    !json_object_object_get_ex(known, string(ours, "name"), &theirs))
			continue;
		if (number(ours, "calls") != number(theirs, "calls") ||
		    (number(ours, "measured") != number(theirs, "measured") &&
		     !json_object_object_get(at(ours, "unmeasured"), "not_timed")))
			fail_msg("%s: %ld of %ld calls by hooks, and %ld of %ld by probes",
				 string(ours, "name"), number(ours, "measured"),
				 number(ours, "calls"), number(theirs, "measured"),
				 number(theirs, "calls"));
		called += number(ours, "calls") > 0;
	}
	return called;
}

char *in_browser(const char *items)
{
	FILE *page = fopen("page.html", "a");

	fprintf(page,
		"<script>const all = s => [...document.querySelectorAll(s)], shown = s => "
		"all(s).filter(e => e.checkVisibility());"
		"document.body.textContent = encodeURIComponent([%s].join('|'))</script>",
		items);
	fclose(page);
	must("chromium --headless %s --disable-gpu --disable-quic --no-first-run "
	     "--window-size=1280,720 "
	     "--disable-background-networking --disable-component-update --disable-sync "
	     "--user-data-dir=$PWD/browser --dump-dom file://$PWD/page.html | sed -n "
	     "'s/.*<body>\\([^<]*\\).*/\\1/p' | python3 -c 'import urllib.parse as p; "
	     "print(p.unquote(input()))'",
	     geteuid() ? "" : "--no-sandbox");
	return out;
}
