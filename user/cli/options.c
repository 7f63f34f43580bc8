/* Parses the command line into options. */
#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "arena.h"
#include "cli/flags.h"
#include "cli/option_parsers.h"
#include "support/system.h"
#include "support/text.h"

#define SMALL_CALL 0.01 /* of its root */

static bool is_optional(const struct flag *flag)
{
	return flag->value && starts_with(flag->value, "[=");
}

/* What getopt gives for it. */
static int key_of(const struct flag *flag)
{
	return flag->letter ?: CHAR_MAX + 1 + (int)(flag - flags);
}

static const struct flag *flag_of(int key)
{
	for (const struct flag *flag = flags; flag < flags + flag_count; flag++)
		if (key_of(flag) == key)
			return flag;
	return NULL;
}

static int refuse_unknown(const struct command *command, const char *word)
{
	SCOPED char *name = xstrndup(word, strcspn(word, "="));
	struct suggestions suggestions = { .word = name };
	SCOPED_STRINGS spellings = {};

	for (const struct flag *flag = flags; flag < flags + flag_count; flag++)
		if (flag->commands & command->id)
			suggestions_offer(&suggestions,
					  *APPEND(spellings, concat("--", flag->name, NULL)));
	SCOPED char *near = suggestions_finish(&suggestions);

	return fail("%s has no option %s.%s See funcstat %s --help", command->name, name, near,
		    command->name);
}

static void add_word(struct request *request, const char *word)
{
	SCOPED char *safe = text_for_shell(word);

	request->scope = reconcat(request->scope, request->scope ?: "", request->scope ? " " : "",
				  safe, NULL);
}

/* A report suggests further commands for the same processes. */
static void add_to_scope(struct request *request, const struct flag *flag)
{
	static const char *const names[] = { "pid",  "tid",	 "cpu",	  "cgroup",	"inherit",
					     "user", "duration", "delay", "no-inherit", NULL };
	SCOPED char *spelling =
		flag->letter ? formatted("-%c", flag->letter) : concat("--", flag->name, NULL);

	if (!is_listed(flag->name, names))
		return;
	add_word(request, spelling);
	if (flag->value)
		add_word(request, optarg);
}

static int take(struct options *options, int key, const char *word)
{
	const struct flag *flag = flag_of(key == ':' ? optopt : key);
	const char *command = options->command->name;

	if (key == 1 && options->command->id == ANNOTATE)
		return APPEND(options->request.annotated, xstrdup(optarg)) ? 0 : -1;
	if (key == 1)
		return APPEND(options->request.targets, xstrdup(optarg)) ? 0 : -1;
	if (!flag && optopt && optopt <= CHAR_MAX && !starts_with(word, "--"))
		return fail("%s has no option -%c. Put -- before a command to run", command,
			    optopt);
	if (!flag)
		return refuse_unknown(options->command, word);
	if (!(flag->commands & options->command->id))
		return fail("%s has no option --%s. See funcstat %s --help", command, flag->name,
			    command);
	if (key == ':')
		return fail("%s needs a value: %s", word, flag->value);
	if (flag->take((char *)options + flag->field, flag->value ? optarg : flag->name)) {
		add_to_scope(&options->request, flag);
		return 0;
	}
	if (!flag->value)
		return fail("give only one of --json, --csv and the other formats");
	SCOPED char *spelling =
		flag->letter ? formatted("-%c", key) : concat("--", flag->name, NULL);

	return fail("bad value '%s' for %s %s (%s)", optarg, spelling, flag->value, flag->help);
}

/* No target is a bare number, so one belongs to the option before it: `-p $(pidof nginx)`. */
static int key_of_word(int key, int before, const char *word)
{
	const struct flag *flag = flag_of(before);

	return key == 1 && flag && *word && !word[strspn(word, "0123456789")] &&
			       (flag->take == take_ids || flag->take == take_depth)
		       ? before
		       : key;
}

/* Programs match these names by themselves, so they go to the regions. Returns false for a mixture.
 */
static bool move_regions(struct request *request, struct strings *texts, const char *mark)
{
	size_t kept = 0;
	bool alike = true;

	EACH (text, *texts) {
		enum language language = LANGUAGE_NONE;

		while (language < LANGUAGES && !starts_with(*text, languages[language].prefix))
			language++;
		if (language == LANGUAGES) {
			texts->at[kept++] = *text;
			continue;
		}
		alike &= !request->regions.count || request->language == language;
		request->language = language;
		APPEND(request->regions,
		       concat(mark, *text + strlen(languages[language].prefix), NULL));
		free(*text);
	}
	texts->count = kept;
	return alike;
}

static int sort_targets(struct options *options)
{
	struct request *request = &options->request;
	enum command_id command = options->command->id;

	request->tree |= (options->format == FORMAT_FOLDED && command == STAT) ||
			 request->callees || (request->inside.count && command != EXPLAIN);
	if (options->help || options->list_events || !(command & (MEASURING | COMPARING | LIST)))
		return 0;
	if (request->inside.count && !request->targets.count)
		return fail("--inside adds to a target, as in: handle --inside './app:*'");
	if (!move_regions(request, &request->targets, "") ||
	    !move_regions(request, &request->inside, INSIDE_MARK))
		return fail("a run takes only one of java:, py: and region:");
	return 0;
}

int options_parse(struct options *options, const struct command *command, int count, char **words)
{
	SCOPED struct option *longs = xcalloc(flag_count + 1, sizeof(*longs));
	SCOPED char *shorts = xstrdup("-:");

	*options = (struct options){ command, .request.product = command->product };
	options->arrangement.min_share = command->id == TRACE ? SMALL_CALL : 0;
	for (size_t i = 0; i < flag_count; i++) {
		const struct flag *flag = &flags[i];

		longs[i] = (struct option){ flag->name,
					    !flag->value	? no_argument
					    : is_optional(flag) ? optional_argument
								: required_argument,
					    NULL, key_of(flag) };
		if (flag->letter)
			shorts = reconcat(shorts, shorts, (char[]){ flag->letter, 0 },
					  flag->value ? ":" : "", NULL);
	}
	APPEND(options->request.same_by_hooks, concat("funcstat ", command->name, " --hook", NULL));
	for (int i = 1; i < count; i++)
		APPEND(options->request.same_by_hooks, text_for_shell(words[i]));
	optind = 0;
	for (int key = 0, next; (next = getopt_long(count, words, shorts, longs, NULL)) != -1;)
		if (take(options, key = key_of_word(next, key, optarg), words[optind - 1]))
			return -1;
	if (!strcmp(words[optind - 1], "--"))
		options->request.argv = words + optind;
	for (int i = optind - 1; options->request.argv && i < count; i++)
		add_word(&options->request, words[i]);
	return sort_targets(options) ?: options_check(options);
}

void options_free(struct options *options)
{
	strings_free(&options->request.same_by_hooks);
	strings_free(&options->request.targets);
	strings_free(&options->request.annotated);
	strings_free(&options->request.inside);
	free(options->request.scope);
	strings_free(&options->request.regions);
	strings_free(&options->request.event_lists);
	strings_free(&options->request.metric_groups);
	strings_free(&options->request.minimums);
	strings_free(&options->request.query.conditions);
	strings_free(&options->request.query.shown);
	free(options->request.pids.at);
	free(options->request.tids.at);
}

void options_print_help(const struct command *command)
{
	printf("Usage: funcstat %s %s\n\n%s\n\nOptions:\n", command->name, command->arguments,
	       command->details);
	for (const struct flag *flag = flags; flag < flags + flag_count; flag++) {
		SCOPED char *spelling = formatted("--%s%s%s", flag->name,
						  is_optional(flag) ? "" : " ", flag->value ?: "");

		if (!(flag->commands & command->id))
			continue;
		printf(flag->letter ? "  -%c, " : "      ", flag->letter);
		printf("%-19s %s\n", spelling, flag->help);
	}
}
