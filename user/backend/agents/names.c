/* Reads what agents have posted, and says which names have matched nothing. */
#include <sys/param.h>

#include "backend/agents/internal.h"
#include "runtime/glob.h"
#include "support/text.h"

enum {
	MOST_NAMED = 3,
	MOST_NOTES = 20
};

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Several processes post the same names. */
static void sort_out(struct strings *texts)
{
	size_t kept = 0;

	SORT(*texts, compare_texts);
	EACH (text, *texts) {
		if (kept && !strcmp(texts->at[kept - 1], *text))
			free(*text);
		else
			texts->at[kept++] = *text;
	}
	texts->count = kept;
}

/* It stops at a post that is still being written. */
static void read_board(struct agents *agents)
{
	for (unsigned char kind; agents->read <= BOARD_BYTES - LONGEST_POST &&
				 (kind = LOAD(agents->board->posts[agents->read]));) {
		char copy[LONGEST_POST] = "";

		memcpy(copy, agents->board->posts + agents->read + 1, sizeof(copy) - 2);
		agents->read += strlen(copy) + 2;
		if (kind == POST_NOTE)
			strings_add_once(&agents->posts[kind], xstrdup(copy));
		else if (kind < POST_NOTE)
			APPEND(agents->posts[kind], xstrdup(copy));
	}
}

static const char *glob_of(const char *pattern)
{
	return pattern + (*pattern == *INSIDE_MARK);
}

static void add_matches(struct strings *matches, const struct strings *names,
			const struct plan *plan)
{
	EACH (name, *names)
		EACH (pattern, *plan->regions)
			if (glob_matches(glob_of(*pattern), *name))
				APPEND(*matches, xstrdup(*name));
	sort_out(matches);
}

struct strings agents_matches(struct agents *agents, const struct plan *plan)
{
	struct strings matches = {};

	read_board(agents);
	add_matches(&matches, &agents->posts[POST_FUNCTION], plan);
	add_matches(&matches, &agents->posts[POST_RESUMABLE], plan);
	return matches;
}

static bool is_in(const char *name, const char *owner)
{
	return starts_with(name, owner) && name[strlen(owner)] == '.';
}

/* The class or module of that name, if all its functions are known. */
static const char *complete_owner(const struct agents *agents, const char *glob)
{
	EACH (owner, agents->posts[POST_COMPLETE])
		if (is_in(glob, *owner))
			return *owner;
	return NULL;
}

/* A function that another module passes on has its own module's name. A mistake can be in either
 * part. */
static char *suggest(struct agents *agents, const char *glob)
{
	const char *last = strrchr(glob, '.') ?: "";
	struct suggestions suggestions = { .word = glob };
	SCOPED_STRINGS namesakes = {};
	SCOPED_STRINGS guesses = {};

	for (int kind = POST_FUNCTION; kind <= POST_COMPLETE; kind++) {
		sort_out(&agents->posts[kind]);
		EACH (name, agents->posts[kind]) {
			if (kind >= POST_OWNER && !is_in(glob, *name))
				suggestions_offer(
					&suggestions,
					*APPEND(guesses, concat(*name, *last ? last : ".*", NULL)));
			if (kind >= POST_OWNER)
				continue;
			suggestions_offer(&suggestions, *name);
			if (*last && !strcmp(strrchr(*name, '.') ?: "", last))
				APPEND(namesakes, xstrdup(*name));
		}
	}
	SCOPED char *near = suggestions_finish(&suggestions),
		    *same = text_join(&namesakes, MOST_NAMED);

	return namesakes.count ? formatted(" Did you mean %s?", same) : xstrdup(near);
}

static void report_absence(struct agents *agents, const char *glob, const char *owner)
{
	static const char *const limits[LANGUAGES] = {
		[LANGUAGE_JAVA] = " Write package.Class.method. Constructors, native methods and "
				  "the boot loader's classes cannot be measured.",
		[LANGUAGE_PYTHON] = " Write module.function or module.Class.method. A function in "
				    "C is a native target, with no py:.",
	};
	const struct language_words *words = &languages[agents->language];
	SCOPED char *near = suggest(agents, glob),
		    *where = owner ? concat("of ", owner, NULL)
				   : concat("of any ", words->owner,
					    agents->only_lists ? "" : " that was loaded", NULL);

	note("no %s %s matches '%s%s'.%s", words->function, where, words->prefix, glob,
	     *near ? near : limits[agents->language]);
}

static void tell_news(struct agents *agents, const struct plan *plan)
{
	const struct strings *notes = &agents->posts[POST_NOTE];
	SCOPED_STRINGS resumable = {};
	bool slowed = false;

	/* Each Python 3.11 has its own figures, and one's will do. */
	for (size_t i = 0; i < MIN(notes->count, MOST_NOTES); i++) {
		bool of_slowdown = starts_with(notes->at[i], "Python");

		if (i >= agents->notes_told && !(of_slowdown && slowed))
			APPEND(*plan->notes, xstrdup(notes->at[i]));
		slowed |= of_slowdown;
	}
	agents->notes_told = notes->count;
	if (!agents->told_of_resumes && !agents->only_lists)
		add_matches(&resumable, &agents->posts[POST_RESUMABLE], plan);
	SCOPED char *list = text_join(&resumable, MOST_NAMED);

	if (resumable.count)
		APPEND(*plan->notes,
		       formatted("each resume of a generator or a coroutine is a call, as with %s",
				 list));
	agents->told_of_resumes |= resumable.count > 0;
}

/* Returns whether any has. */
static bool tell_who_joined(struct agents *agents, const struct plan *plan, bool last)
{
	const char *runtime = languages[agents->language].runtime;

	pthread_mutex_lock(&agents->lock);
	bool any = agents->joined;

	for (size_t i = 0; last && i < agents->refusals.count; i++)
		note("cannot measure a %s of the command: %s", runtime, agents->refusals.at[i]);
	if (last && !any && !agents->refusals.count)
		note("%s started no %s that took the agent. It gets there by the environment, "
		     "which has to be passed on",
		     plan->command_path, runtime);
	pthread_mutex_unlock(&agents->lock);
	return any;
}

bool agents_check(struct agents *agents, const struct plan *plan, bool last)
{
	const struct language_words *words = &languages[agents->language];
	bool all = true;
	size_t next = 0;

	read_board(agents);
	tell_news(agents, plan);
	if (!tell_who_joined(agents, plan, last))
		return !last;
	EACH (pattern, *plan->regions) {
		size_t at = next;
		const char *glob = glob_of(*pattern);

		next += strlen(*pattern) + 1;
		if (LOAD(agents->board->matched[at]))
			continue;
		const char *owner = agents->failed[at] ? NULL : complete_owner(agents, glob);

		if (!agents->failed[at] && (agents->failed[at] = owner || last))
			report_absence(agents, glob, owner);
		all &= !agents->failed[at];
		if (!agents->running || agents->only_lists || agents->failed[at] ||
		    agents->told[at])
			continue;
		SCOPED char *near = suggest(agents, glob);

		agents->told[at] = true;
		APPEND(*plan->notes, formatted("nothing matches '%s%s' yet. Its calls count once "
					       "its %s is loaded.%s",
					       words->prefix, glob, words->owner, near));
	}
	return all;
}
