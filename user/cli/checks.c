/* What a command line must have, and what does not go together. */
#include "arena.h"
#include "cli/flags.h"
#include "cli/hook_choice.h"
#include "support/system.h"

enum {
	SHORTEST_INTERVAL = 10 * MILLISECOND
};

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
	if (options->command->id & (EVENTS | BRANCHES | EXPLAIN) || options->stacks ||
	    options->budget > 0)
		return fail(
			"regions have no probes, so they do not go with events, branches, explain, "
			"--stack or --max-overhead");
	if (options->cgroup || CPU_COUNT(&options->cpus) ||
	    splits_mask(&options->splits) >> SPLIT_CPU)
		return fail("a region knows only its thread and process, so it does not go with "
			    "-C, -G or other keys of --by");
	if ((options->limit || options->skip) && (options->targets.count || processes > 1))
		return fail(
			"with -n or --skip, regions must be the only targets, and of one process");
	return 0;
}

static int check_values(const struct options *options)
{
	const struct query_words *query = &options->query;
	bool any = query->conditions.count || query->shown.count || query->arguments ||
		   query->per || query->key || splits_have(&options->splits, SPLIT_VALUE);

	if (any && (options->regions.count || !options->targets.count))
		return fail("expressions read a function's arguments, so they need functions as "
			    "targets, and no regions");
	if (options->command->id == TRACE && splits_mask(&options->splits) & ~(1 << SPLIT_VALUE))
		return fail("each row of trace has its thread, process and CPU, so its --by takes "
			    "only expressions. --stack gives callers");
	if (query->key && (options->event_lists.count || options->off_cpu || options->tree))
		return fail("a span with --key can pass from thread to thread, so it has only a "
			    "time, and no tree");
	return 0;
}

static int check_saved(const struct options *options)
{
	if (options->argv)
		return fail("%s runs no command. It takes files that --json -o has saved",
			    options->command->name);
	if (options->command->id == DIFF && options->targets.count != 2)
		return fail("diff takes two saved runs: OLD NEW");
	if (!options->targets.count)
		return fail("report needs a file that --json -o has saved");
	return options->base && options->format != FORMAT_HTML
		       ? fail("--base is for --html. For text, use funcstat diff")
		       : 0;
}

static int check_compare(const struct options *options)
{
	if (!options->old || !options->new || options->argv ||
	    !(options->targets.count + options->regions.count))
		return fail("compare takes a function and two commands, as in: parse --old "
			    "'./app-old input' --new './app-new input'");
	return options->repeats == 1 ? fail("compare needs at least 2 runs of each command") : 0;
}

int options_check(const struct options *options)
{
	const struct command *command = options->command;

	if (options->help)
		return 0;
	if (command->id & SAVED)
		return check_saved(options);
	if (command->id == COMPARING)
		return check_compare(options);
	if (options->repeats && (!options->argv || options->interval))
		return fail("-r runs a command again and again, so it needs one after --, and does "
			    "not go with -I");
	if (options->user && !options->argv)
		return fail("--user is for a command. Give one after --");
	if (options->argv && !*options->argv)
		return fail("no command follows --");
	if (options->hook && command->id != LIST && hooks_obstacle(options))
		return fail("%s", hooks_obstacle(options));
	if (options->regions.count && check_regions(options))
		return -1;
	if (!options->targets.count && !options->regions.count && !options->list_events &&
	    command->id & (REPORTS | TRACE | BRANCHES | SERVE | LIST | EXPLAIN))
		return fail("%s needs a function, such as libc:malloc or vfs_read. See funcstat %s "
			    "--help",
			    command->name, command->name);
	if (check_values(options))
		return -1;
	if (command->id == DOCTOR && (options->targets.count || options->argv))
		return fail("doctor takes no arguments");
	if (command->id == DOCTOR && options->format && !options->verify)
		return fail("doctor gives JSON only with --verify");
	if (options->interval && options->interval < SHORTEST_INTERVAL)
		return fail("the shortest interval is 10ms");
	if (command->id == BRANCHES && options->minimums.count &&
	    (!options->paths || options->hardware))
		return fail("--min chooses the calls of --path, and does not go with --hw");
	if (options->paths && options->format == FORMAT_CSV)
		return fail("--path prints text or JSON");
	if (options->budget > 0 && options->tree)
		return fail(
			"--max-overhead probes one function at a time, so it cannot see a tree");
	if (options->inherit && options->no_inherit)
		return fail("give only one of --inherit and --no-inherit");
	return 0;
}
