#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "cli/flags.h"
#include "support/system.h"

#define REGION "region:"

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

static int take(struct options *options, int key, const char *word)
{
	const struct flag *flag = flag_of(key == ':' ? optopt : key);
	const char *command = options->command->name;

	if (key == 1 && starts_with(optarg, REGION) &&
	    options->command->id & (MEASURING | COMPARING))
		return APPEND(options->regions, xstrdup(optarg + strlen(REGION))) ? 0 : -1;
	if (key == 1)
		return APPEND(options->targets, xstrdup(optarg)) ? 0 : -1;
	if (!flag && optopt && optopt <= CHAR_MAX && !starts_with(word, "--"))
		return fail("%s has no option -%c. Put -- before a command to run", command,
			    optopt);
	if (!flag || !(flag->commands & options->command->id))
		return fail("%s has no option %s%s. See funcstat %s --help", command,
			    flag ? "--" : "", flag ? flag->name : word, command);
	if (key == ':')
		return fail("%s needs a value: %s", word, flag->value);
	if (flag->take((char *)options + flag->field, flag->value ? optarg : flag->name))
		return 0;
	if (!flag->value)
		return fail("give only one of --json, --csv and the other formats");
	SCOPED char *spelling =
		flag->letter ? formatted("-%c", key) : concat("--", flag->name, NULL);

	return fail("bad value '%s' for %s %s (%s)", optarg, spelling, flag->value, flag->help);
}

int options_parse(struct options *options, const struct command *command, int count, char **words)
{
	SCOPED struct option *longs = xcalloc(flag_count + 1, sizeof(*longs));
	SCOPED char *shorts = xstrdup("-:");

	*options = (struct options){ .command = command };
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
	for (int i = 1; i < count; i++)
		APPEND(options->words, xstrdup(words[i]));
	optind = 0;
	for (int key; (key = getopt_long(count, words, shorts, longs, NULL)) != -1;)
		if (take(options, key, words[optind - 1]))
			return -1;
	if (!strcmp(words[optind - 1], "--"))
		options->argv = words + optind;
	options->tree |=
		(options->format == FORMAT_FOLDED && command->id == STAT) || options->callees;
	return options_check(options);
}

void options_free(struct options *options)
{
	strings_free(&options->words);
	strings_free(&options->targets);
	strings_free(&options->regions);
	strings_free(&options->event_lists);
	strings_free(&options->minimums);
	strings_free(&options->query.conditions);
	strings_free(&options->query.shown);
	free(options->pids.at);
	free(options->tids.at);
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
