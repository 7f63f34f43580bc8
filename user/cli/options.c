#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <string.h>

#include "cli/flags.h"
#include "cli/values.h"
#include "probe/features.h"
#include "support/system.h"

#define REGION "region:"

const char *const hardware_names[] = { "probes", "lbr", "bts" };

static bool parse_ids(const char *text, pids_t *ids)
{
	SCOPED char *copy = xstrdup(text);
	uint64_t id;

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		if (!parse_number(word, &id) || !id || id >= MEMBER_THREAD)
			return false;
		APPEND(*ids, (pid_t)id);
	}
	return true;
}

/* The index of the word, or -1. */
static int choose(const char *word, const char *const *choices, int count)
{
	while (count-- && (!choices[count] || strcmp(word, choices[count]) != 0))
		;
	return count;
}

/* Returns false if the value is not of the option's kind. */
static bool take_value(struct options *options, int key, const char *value)
{
	static const char *const returns[] = { "auto", "uretprobe", "sites" };

	switch (key) {
	case 'e':
		return APPEND(options->event_lists, xstrdup(value));
	case AT_LEAST:
		return APPEND(options->minimums, xstrdup(value));
	case 'p':
		return parse_ids(value, &options->pids);
	case 't':
		return parse_ids(value, &options->tids);
	case 'C':
		return parse_cpus(value, &options->cpus);
	case 'G':
		return *(options->cgroup = value);
	case 'o':
		return *(options->output = value);
	case READY_FILE:
		return *(options->ready_file = value);
	case 'd':
		return parse_duration(value, SECOND, &options->duration) && options->duration;
	case 'D':
		return parse_duration(value, MILLISECOND, &options->delay);
	case 'I':
		return parse_duration(value, MILLISECOND, &options->interval) && options->interval;
	case 'n':
		return parse_number(value, &options->limit) && options->limit;
	case 'c':
		return parse_number(value, &options->period) && options->period;
	case SKIP:
		return parse_number(value, &options->skip);
	case CALLEES:
		return parse_number(value ?: "1", &options->callees) && options->callees &&
		       options->callees <= MAX_DEPTH;
	case HARDWARE_RECORDS:
		return (int)(options->hardware =
				     choose(value ?: "lbr", hardware_names, HARDWARE_BTS + 1)) > 0;
	case BUDGET:
		return parse_percent(value, &options->budget) && options->budget > 0 &&
		       options->budget < 1;
	case FAIL_ABOVE:
		return options->gated = parse_percent(value, &options->allowed);
	case BASE:
		return *(options->base = value);
	case LISTEN:
		return *(options->listen = value);
	case USER:
		return *(options->user = value);
	case BY:
		return (int)(options->split = choose(value, split_names, SPLITS)) >= 0;
	case RETURN:
		return (int)(options->returns = choose(value, returns, ARRAY_SIZE(returns))) >= 0;
	default:
		return feature_forgo(value);
	}
}

static int take_switch(struct options *options, int key)
{
	if (key >= JSON && key <= HTML) {
		enum format format = FORMAT_JSON + (key - JSON);

		if (options->format && options->format != format)
			return fail("give only one of --json, --csv and the other formats");
		options->format = format;
	}
	options->off_cpu |= key == OFF_CPU;
	options->no_inherit |= key == 'i';
	options->inherit |= key == INHERIT;
	options->stacks |= key == STACK;
	options->tree |= key == TREE || key == FOLDED;
	options->paths |= key == PATH;
	options->histograms |= key == HISTOGRAMS;
	options->each_interval |= key == INTERVALS;
	options->list_names |= key == LIST_NAMES;
	options->raw |= key == RAW;
	options->batch |= key == BATCH;
	options->list_events |= key == LIST_EVENTS;
	options->list_lines |= key == LIST_LINES;
	options->help |= key == 'h';
	diag_verbose |= key == 'v';
	return 0;
}

static bool is_optional(const struct flag *flag)
{
	return flag->value && starts_with(flag->value, "[=");
}

static const struct flag *flag_of(int key)
{
	for (size_t i = 0; i < flag_count; i++)
		if (flags[i].key == key)
			return &flags[i];
	return NULL;
}

static int take(struct options *options, int key, const char *word)
{
	const struct flag *flag = flag_of(key == ':' ? optopt : key);
	const char *command = options->command->name;

	if (key == 1 && starts_with(optarg, REGION) && options->command->id & MEASURING)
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
	if (!flag->value)
		return take_switch(options, key);
	SCOPED char *spelling =
		key <= CHAR_MAX ? formatted("-%c", key) : concat("--", flag->name, NULL);

	if (!take_value(options, key, optarg))
		return fail("bad value '%s' for %s %s (%s)", optarg, spelling, flag->value,
			    flag->help);
	return 0;
}

int options_parse(struct options *options, const struct command *command, int count, char **words)
{
	struct option longs[MOST_FLAGS + 1] = {};
	SCOPED char *shorts = xstrdup("-:");

	*options = (struct options){ .command = command };
	for (size_t i = 0; i < flag_count; i++) {
		const struct flag *flag = &flags[i];

		longs[i] = (struct option){ flag->name,
					    !flag->value	? no_argument
					    : is_optional(flag) ? optional_argument
								: required_argument,
					    NULL, flag->key };
		if (flag->key <= CHAR_MAX)
			shorts = reconcat(shorts, shorts, (char[]){ (char)flag->key, 0 },
					  flag->value ? ":" : "", NULL);
	}
	optind = 0;
	for (int key; (key = getopt_long(count, words, shorts, longs, NULL)) != -1;)
		if (take(options, key, words[optind - 1]))
			return -1;
	if (!strcmp(words[optind - 1], "--"))
		options->argv = words + optind;
	return options_check(options);
}

void options_free(struct options *options)
{
	strings_free(&options->targets);
	strings_free(&options->regions);
	strings_free(&options->event_lists);
	strings_free(&options->minimums);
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
		printf(flag->key <= CHAR_MAX ? "  -%c, " : "      ", flag->key);
		printf("%-19s %s\n", spelling, flag->help);
	}
}
