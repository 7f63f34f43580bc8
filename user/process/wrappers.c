/* Parses wrapper commands, shell lines and #! lines. */
#include "process/wrappers.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/loader.h"
#include "support/system.h"
#include "support/text.h"

enum {
	MOST_PROGRAMS = 64,
	MOST_NESTING = 8,
	LONGEST_SCRIPT = 1 << 16, /* of what is read */
};

static const char *const wrappers[] = { "env",	   "nice",    "ionice", "chrt",	   "taskset",
					"numactl", "nohup",   "setsid", "stdbuf",  "timeout",
					"time",	   "sudo",    "doas",	"runuser", "setpriv",
					"unshare", "prlimit", "flock",	"setarch", "choom",
					"cgexec",  "xargs",   NULL };
static const char *const shells[] = { "sh", "dash", "bash", "ash", "ksh", "zsh", NULL };

struct walk {
	programs_t *programs;
	struct catalog *catalog;
	struct strings seen, settings;
	int depth;
};

static void add_command(struct walk *walk, const char *path, char *const *words);

static bool is_file(const char *path, int mode)
{
	struct stat status;

	return path && !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, mode);
}

static char *read_start(const char *path)
{
	SCOPED_FILE *file = is_file(path, R_OK) ? fopen(path, "re") : NULL;
	char *text = xcalloc(LONGEST_SCRIPT + 1, 1);

	text[file ? fread(text, 1, LONGEST_SCRIPT, file) : 0] = '\0';
	return text;
}

/* Ends with a NULL. Comments are left out. */
static struct strings split_words(const char *text)
{
	struct strings words = {};

	while (*(text += strspn(text, " \t\r\n;&|()<>\"'`"))) {
		size_t length = strcspn(text, *text == '#' ? "\n" : " \t\r\n;&|()<>\"'`");

		if (*text != '#')
			APPEND(words, xstrndup(text, length));
		text += length;
	}
	APPEND(words, NULL);
	return words;
}

/* A word such as $DIR/app most likely names a neighbour of the script. */
static char *find_program(const char *word, const char *folder)
{
	const char *dollar = strrchr(word, '}') ?: strrchr(word, '$');
	const char *rest = dollar ? strchr(dollar, '/') : word;
	SCOPED char *found = dollar ? NULL : loader_find_command(word);

	if (is_file(found, X_OK))
		return xstrdup(found);
	SCOPED char *beside = rest && strchr(rest, '/') ? concat(folder, "/", rest, NULL) : NULL;

	return is_file(beside, X_OK) ? xstrdup(beside) : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void add_shell_text(struct walk *walk, const char *text, const char *script)
{
	SCOPED_STRINGS words = split_words(text);
	SCOPED char *copy = xstrdup(script);
	const char *folder = dirname(copy);

	for (char **word = words.at; *word; word++) {
		const char *equals = strchr(*word, '=');
		SCOPED char *path = find_program(equals ? equals + 1 : *word, folder);

		if (equals && !strchr(equals, '$'))
			APPEND(walk->settings, xstrdup(*word));
		if (path)
			add_command(walk, path, (char *[]){ *word, NULL });
	}
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void add_shell_arguments(struct walk *walk, char *const *words)
{
	bool first = true;

	for (; *words; words++) {
		SCOPED char *text = first ? read_start(*words) : NULL;

		if (**words == '-')
			continue;
		if (text && *text && !starts_with(text, "\177ELF"))
			add_shell_text(walk, text, *words);
		else
			add_shell_text(walk, *words, ".");
		first = false;
	}
}

/* The first word that names a program is the command. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void add_wrapped(struct walk *walk, char *const *words)
{
	for (; *words; words++) {
		SCOPED char *path = **words == '-' ? NULL : loader_find_command(*words);

		if (is_file(path, X_OK)) {
			add_command(walk, path, words);
			return;
		}
		if (**words != '-' && strchr(*words, '='))
			APPEND(walk->settings, xstrdup(*words));
	}
}

/* As the kernel does: the words of its first line, then itself, then its arguments. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void add_script(struct walk *walk, const char *text, const char *path, char *const *words)
{
	SCOPED char *line = xstrndup(text + 2, strcspn(text + 2, "\n"));
	SCOPED_STRINGS all = split_words(line);

	all.at[all.count - 1] = xstrdup(path);
	while (*++words)
		APPEND(all, xstrdup(*words));
	APPEND(all, NULL);
	add_wrapped(walk, all.at);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void add_command(struct walk *walk, const char *path, char *const *words)
{
	size_t known = walk->seen.count, before = walk->programs->count;
	const char *name = lbasename(words[0]);

	if (walk->depth == MOST_NESTING || before >= MOST_PROGRAMS)
		return;
	strings_add_once(&walk->seen, xstrdup(path));
	SCOPED char *text = read_start(path);
	bool script = starts_with(text, "#!"), fresh = walk->seen.count > known;

	walk->depth++;
	if (script && fresh)
		add_script(walk, text, path, words);
	else if (is_listed(name, shells))
		add_shell_arguments(walk, words + 1);
	else if (is_listed(name, wrappers))
		add_wrapped(walk, words + 1);
	walk->depth--;
	/* A command that cannot be read keeps its place, for the reason. */
	if (fresh && (walk->depth ? starts_with(text, "\177ELF")
				  : !script || walk->programs->count == before))
		program_of_command(APPEND(*walk->programs, {}), walk->catalog, path,
				   &walk->settings);
}

void programs_of_command(programs_t *programs, struct catalog *catalog, const char *path,
			 char *const *words)
{
	struct walk walk = { programs, catalog };

	add_command(&walk, path, words);
	strings_free(&walk.seen);
	strings_free(&walk.settings);
}
