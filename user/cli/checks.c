/* What each command must be given. */
#include "cli/flags.h"
#include "support/diag.h"

static int check_saved(const struct options *options)
{
	if (options->request.argv)
		return fail("%s runs no command. It takes files that --json -o has saved",
			    options->command->name);
	if (options->command->id == DIFF && options->request.targets.count != 2)
		return fail("diff takes two saved runs: OLD NEW");
	if (!options->request.targets.count)
		return fail("report needs a file that --json -o has saved");
	return options->base && options->format != FORMAT_HTML
		       ? fail("--base is for --html. For text, use funcstat diff")
		       : 0;
}

static int check_compare(const struct options *options)
{
	const struct request *request = &options->request;

	if (!options->old || !options->new || request->argv)
		return fail("compare takes two commands, as in: --old './app-old input' --new "
			    "'./app-new input'");
	if (!request->targets.count && !request->regions.count &&
	    (options->gate.given || request->hook || request->metric_groups.count ||
	     request->skip || request->splits.count || request->query.conditions.count ||
	     request->returns))
		return fail("with no target compare samples, so --fail-above, --hook, -M, --by, "
			    "--where, --skip and --return need a function, or a glob such as '*'");
	return options->repeats == 1 ? fail("compare needs at least 2 runs of each command") : 0;
}

int options_check(const struct options *options)
{
	const struct command *command = options->command;
	const struct request *request = &options->request;
	bool has_targets = request->targets.count || request->regions.count;

	if (options->help)
		return 0;
	if (command->id & SAVED)
		return check_saved(options);
	if (command->id == COMPARING)
		return check_compare(options);
	if (options->repeats && (!request->argv || request->interval))
		return fail("-r runs a command again and again, so it needs one after --, and does "
			    "not go with -I");
	if (command->id == PROFILE && has_targets)
		return fail("profile takes no function. Put -- before a command to run, or use "
			    "funcstat annotate for a function's lines");
	if (command->id & (REPORTS | ANNOTATE) && !has_targets && !request->annotated.count)
		return fail(
			"%s needs a function, such as libc:malloc or vfs_read. To find the slow "
			"ones, run: sudo funcstat profile %s",
			command->name, request->scope ?: "-- COMMAND");
	if (!has_targets && !options->list_events &&
	    command->id & (TRACE | BRANCHES | SERVE | LIST | EXPLAIN))
		return fail("%s needs a function, such as libc:malloc or vfs_read. See funcstat %s "
			    "--help",
			    command->name, command->name);
	if (command->id == TOP && options->format && !has_targets)
		return fail("top gives JSON and CSV only of targets. For samples, use funcstat "
			    "profile");
	if (command->id == DOCTOR && (has_targets || request->argv))
		return fail("doctor takes no arguments");
	if (command->id == DOCTOR && options->format && !options->verify)
		return fail("doctor gives JSON only with --verify");
	if (request->paths && options->format == FORMAT_CSV)
		return fail("--path prints text or JSON");
	if (command->id == TRACE && request->tree && options->format == FORMAT_CSV)
		return fail("a call's tree is printed as text, with --json or with --chrome");
	if (request->interval && options->format == FORMAT_HTML)
		return fail("--html writes one page at the end. Save a run with -I and --json, and "
			    "give it to funcstat report --html");
	return command->id == LIST && (!request->argv || *request->argv) ? 0
									 : request_check(request);
}
