#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <string.h>

#include "arena.h"
#include "cli/values.h"
#include "probe/features.h"
#include "support/system.h"

enum {
	REPORTS = STAT | HIST,
	CALLS = REPORTS | TOP | TRACE | BRANCHES,
	MEASURING = CALLS | EVENTS,
	ALL = MEASURING | LIST | DOCTOR,
	SHORTEST_INTERVAL = 10 * MILLISECOND,
};

#define REGION "region:"

enum long_only {
	SKIP = CHAR_MAX + 1,
	BY,
	RAW,
	RETURN,
	OFF_CPU,
	INHERIT,
	MINIMUM,
	STACK,
	BATCH,
	LIST_EVENTS,
	LIST_LINES,
	JSON,
	CSV,
	CHROME,
	FOLDED,
	TREE,
	CALLEES,
	PATH,
	HARDWARE_RECORDS,
	BUDGET,
	READY_FILE,
	WITHOUT,
};

static const struct flag {
	int key;
	const char *name, *value;
	unsigned commands;
	const char *help;
} flags[] = {
	{ 'e', "event", "LIST", MEASURING, "events, as perf spells them; repeatable" },
	{ OFF_CPU, "off-cpu", NULL, CALLS, "also measure the time spent off the CPU" },
	{ 'c', "count", "N", EVENTS, "print every Nth occurrence" },
	{ 'p', "pid", "PID,...", MEASURING | LIST, "only these processes" },
	{ 't', "tid", "TID,...", MEASURING, "only these threads" },
	{ 'C', "cpu", "CPUS", MEASURING, "only calls that begin on these CPUs, such as 0,2-3" },
	{ 'G', "cgroup", "CGROUP", MEASURING, "only this cgroup (v2) and those below it" },
	{ 'i', "no-inherit", NULL, MEASURING, "leave the command's child processes out" },
	{ INHERIT, "inherit", NULL, MEASURING, "follow them even if it seems to start none" },
	{ 'd', "duration", "TIME", MEASURING, "stop after this long: 10s, 500ms; bare, seconds" },
	{ 'n', "calls", "N", MEASURING, "stop after this many" },
	{ 'D', "delay", "TIME", MEASURING, "start counting this much later; bare, ms" },
	{ SKIP, "skip", "N", CALLS, "leave the first N calls out" },
	{ 'I', "interval", "TIME", REPORTS | TOP, "print each interval as well; bare, ms" },
	{ BY, "by", "KEY", REPORTS, "split by thread, process, cpu, cgroup or caller" },
	{ TREE, "tree", NULL, STAT | TOP, "split the rows by the measured calls that they are in" },
	{ CALLEES, "callees", "[=DEPTH]", STAT | TOP,
	  "add the functions that the targets call, as a tree" },
	{ PATH, "path", NULL, BRANCHES, "print each call's branches in their order" },
	{ HARDWARE_RECORDS, "hw", "[=lbr|bts]", BRANCHES,
	  "take the CPU's own records, in place of probes" },
	{ MINIMUM, "min", "[EVENT=]N", TRACE | BRANCHES,
	  "only calls of at least 1ms, or cycles=50000" },
	{ STACK, "stack", NULL, TRACE, "add each call's stack" },
	{ BUDGET, "max-overhead", "PERCENT", REPORTS,
	  "probe in short windows, to cost at most that" },
	{ RAW, "raw", NULL, CALLS, "do not subtract the probes' own cost" },
	{ RETURN, "return", "HOW", MEASURING, "catch returns by auto, uretprobe or sites" },
	{ BATCH, "batch", NULL, TOP, "print plain tables, as for a pipe" },
	{ LIST_EVENTS, "events", NULL, LIST, "list the events that this machine can count" },
	{ LIST_LINES, "lines", NULL, LIST, "show the source, with the lines that can be measured" },
	{ JSON, "json", NULL, MEASURING, "print JSON" },
	{ CSV, "csv", NULL, MEASURING, "print CSV" },
	{ CHROME, "chrome", NULL, TRACE, "print Chrome's trace format, for Perfetto" },
	{ FOLDED, "folded", NULL, STAT, "print the tree as folded stacks, for flame graphs" },
	{ 'o', "output", "FILE", MEASURING, "write there, and not to standard output" },
	{ READY_FILE, "ready-file", "FILE", MEASURING, "create it once every probe is live" },
	{ WITHOUT, "without", "FEATURE", MEASURING | DOCTOR, "do without one that doctor lists" },
	{ 'v', "verbose", NULL, ALL, "explain more, with libbpf's messages" },
	{ 'h', "help", NULL, ALL, "print this" },
};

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
	case MINIMUM:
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
	if (key >= JSON && key <= FOLDED) {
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
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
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

/* The program counts them itself, and knows nothing of these. */
static int check_regions(const struct options *options)
{
	size_t processes = options->pids.count + options->tids.count, length = 1;

	EACH (name, options->regions) {
		if (!**name)
			return fail("region: needs a name, or a glob such as 'region:*'");
		length += strlen(*name) + 1;
	}
	if (length > ARENA_PATTERNS || options->tids.count > ARENA_THREADS)
		return fail("regions take at most 4,095 bytes of names, and 64 threads with -t");
	if (!processes && !options->argv)
		return fail("regions need a program: give -p or a command");
	if (options->command->id & (EVENTS | BRANCHES) || options->stacks || options->cgroup ||
	    CPU_COUNT(&options->cpus) || options->split > SPLIT_PROCESS)
		return fail("regions do not go with events, branches, --stack, -C, -G, or --by "
			    "other than "
			    "thread and process");
	if ((options->limit || options->skip) && (options->targets.count || processes > 1))
		return fail(
			"with -n or --skip, regions must be the only targets, and of one process");
	return 0;
}

static int check(const struct options *options)
{
	const struct command *command = options->command;

	if (options->help)
		return 0;
	if (options->argv && !*options->argv)
		return fail("no command follows --");
	if (options->regions.count && check_regions(options))
		return -1;
	if (!options->targets.count && !options->regions.count && !options->list_events &&
	    command->id & (REPORTS | TRACE | BRANCHES | LIST))
		return fail("%s needs a function, such as libc:malloc or vfs_read. See funcstat %s "
			    "--help",
			    command->name, command->name);
	if (command->id == DOCTOR && (options->targets.count || options->argv))
		return fail("doctor takes no arguments");
	if (options->interval && options->interval < SHORTEST_INTERVAL)
		return fail("the shortest interval is 10ms");
	if ((options->tree || options->callees) && options->split)
		return fail("give only one of --by and a tree");
	if (command->id == BRANCHES && options->minimums.count &&
	    (!options->paths || options->hardware))
		return fail("--min chooses the calls of --path, and does not go with --hw");
	if (options->paths && options->format == FORMAT_CSV)
		return fail("--path prints text or JSON");
	if (options->budget > 0 &&
	    (options->split || options->tree || options->callees || options->regions.count))
		return fail("--max-overhead does not go with --by, a tree or regions");
	if (options->inherit && options->no_inherit)
		return fail("give only one of --inherit and --no-inherit");
	return 0;
}

int options_parse(struct options *options, const struct command *command, int count, char **words)
{
	struct option longs[ARRAY_SIZE(flags) + 1] = {};
	SCOPED char *shorts = xstrdup("-:");

	*options = (struct options){ .command = command };
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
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
	return check(options);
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
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
		SCOPED char *spelling = formatted("--%s%s%s", flag->name,
						  is_optional(flag) ? "" : " ", flag->value ?: "");

		if (!(flag->commands & command->id))
			continue;
		printf(flag->key <= CHAR_MAX ? "  -%c, " : "      ", flag->key);
		printf("%-19s %s\n", spelling, flag->help);
	}
}
