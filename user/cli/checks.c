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
	if (!options->old || !options->new || options->request.argv ||
	    !(options->request.targets.count + options->request.regions.count))
		return fail("compare takes a function and two commands, as in: parse --old "
			    "'./app-old input' --new './app-new input'");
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
	if (!has_targets && !options->list_events &&
	    command->id & (REPORTS | TRACE | BRANCHES | SERVE | LIST | EXPLAIN))
		return fail("%s needs a function, such as libc:malloc or vfs_read. See funcstat %s "
			    "--help",
			    command->name, command->name);
	if (command->id == TOP && options->format && !has_targets)
		return fail("top gives JSON and CSV only of targets. For samples, use funcstat "
			    "events -e cpu-clock");
	if (command->id == DOCTOR && (has_targets || request->argv))
		return fail("doctor takes no arguments");
	if (command->id == DOCTOR && options->format && !options->verify)
		return fail("doctor gives JSON only with --verify");
	if (request->paths && options->format == FORMAT_CSV)
		return fail("--path prints text or JSON");
	if (request->interval && options->format == FORMAT_HTML)
		return fail("--html writes one page at the end. Save a run with -I and --json, and "
			    "give it to funcstat report --html");
	return command->id == LIST && (!request->argv || *request->argv) ? 0
									 : request_check(request);
}
