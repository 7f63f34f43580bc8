/* The table of commands, and the entry point. */
#include <locale.h>
#include <string.h>

#include "cli/commands.h"
#include "support/diag.h"
#include "support/output.h"

#define MEASURED_ARGUMENTS "TARGET... [OPTIONS] [-- COMMAND ARGS]"

static const struct command commands[] = {
	{ "profile", "[OPTIONS] [-- COMMAND ARGS]", "where the time goes, with no name given",
	  "Samples a command, processes or the whole machine, and prints a call tree, the\n"
	  "functions by their own time, and where threads were blocked. With -e it samples\n"
	  "that event, and with --hook it also counts the calls of each function.",
	  PROFILE, command_stat, PRODUCT_SAMPLES },
	{ "annotate", "FUNCTION... [OPTIONS] [-- COMMAND ARGS]",
	  "a function's source, with each line's share",
	  "Samples, and prints the function's lines. A line's share includes what it calls\n"
	  "and what was inlined there, and its self share does not.",
	  ANNOTATE, command_stat, PRODUCT_SAMPLES },
	{ "stat", MEASURED_ARGUMENTS, "a table of calls, and of each event per call",
	  "Prints calls, and the total, mean and percentiles of each event per call.\n"
	  "The default events are cycles and instructions; time is always measured.",
	  STAT, command_stat },
	{ "hist", MEASURED_ARGUMENTS, "histograms of each event per call",
	  "Prints a histogram of each event per call, cycles first.", HIST, command_stat },
	{ "top", "[TARGET...] [OPTIONS] [-- COMMAND ARGS]",
	  "a live display, which can find the hot functions",
	  "Shows the targets live. With none, it samples to find the hot functions, and\n"
	  "the key p puts exact probes on the selected one. Press ? for keys and columns.",
	  TOP, command_top, PRODUCT_LIVE },
	{ "trace", MEASURED_ARGUMENTS, "a row for each call",
	  "Prints a row as each call ends. Its columns:\n"
	  "  seconds   when the call began, from the start of the run\n"
	  "            (in JSON and CSV, ts_ns: CLOCK_MONOTONIC)\n"
	  "  pid, tid  the process and thread, and comm the thread's name\n"
	  "  cpu       where it ended\n"
	  "  time...   each event, or - if it could not be read\n"
	  "  name      the function, and the reason if the call was not measured\n"
	  "With --tree, --callees or --inside, each row has the calls that were made in it.",
	  TRACE, command_trace, PRODUCT_CALLS },
	{ "explain", MEASURED_ARGUMENTS, "why the slow calls are slow",
	  "Sets the slow calls beside the typical ones: where they ran, where they blocked,\n"
	  "and how long they waited for a CPU. Slow calls are those that reach --min, or\n"
	  "else the slowest 1%.",
	  EXPLAIN, command_stat, PRODUCT_EXPLANATION },
	{ "events", "-e EVENT [TARGET...] [OPTIONS] [-- COMMAND ARGS]",
	  "a row for each occurrence of an event",
	  "Prints a row for each occurrence; with targets, for those inside them. Columns:\n"
	  "  seconds   when, from the start of the run\n"
	  "            (in JSON and CSV, ts_ns: CLOCK_MONOTONIC)\n"
	  "  pid, tid  the process and thread, and comm the thread's name\n"
	  "  cpu       where it happened\n"
	  "  ip        the instruction's address; a hardware event can land a little late\n"
	  "  symbol    the function at that address, or [its object] if it has no name\n"
	  "JSON and CSV add:\n"
	  "  event     the event's name\n"
	  "  object    the file that the function is in\n"
	  "  address   the memory that a page fault was for\n"
	  "  inside    the innermost target that the thread was in",
	  EVENTS, command_trace, PRODUCT_OCCURRENCES },
	{ "branches", MEASURED_ARGUMENTS, "how each branch went, or the path of each call",
	  "Prints each conditional branch with its source line, how often it was taken and\n"
	  "not, and how often a thread changed direction at it; and where indirect jumps\n"
	  "and calls went. Each branch is a probe, so it costs microseconds.",
	  BRANCHES, command_branches, PRODUCT_BRANCHES },
	{ "list", "[--lines] TARGET... [-p PID] | --events",
	  "the functions or events that can be measured",
	  "Prints the functions that match, and what stands in the way of probing any.\n"
	  "With -v, each has its signature, whose names expressions can use.",
	  LIST, command_list },
	{ "report", "FILE... [OPTIONS]", "show saved runs, and merge them",
	  "Shows what --json -o has saved, without root. Several files become one run.", REPORT,
	  command_report },
	{ "diff", "OLD NEW [OPTIONS]", "compare two saved runs",
	  "Prints the change in calls and in percentiles of each function and event, and\n"
	  "marks those that are beyond noise. With -e, only those events are compared.",
	  DIFF, command_diff },
	{ "compare", "[TARGET...] --old COMMAND --new COMMAND [OPTIONS]",
	  "what a change has made faster or slower",
	  "Runs the two commands in turns, until it can tell or about ten seconds have\n"
	  "passed, and says what has changed. With no target it samples, and finds the\n"
	  "functions. For targets it takes hooks where it can, and then needs no root.",
	  COMPARING, command_compare },
	{ "serve", MEASURED_ARGUMENTS, "a Prometheus endpoint",
	  "Measures until it is stopped, and answers GET /metrics with the totals so far.", SERVE,
	  command_serve },
	{ "doctor", "[--verify]", "what this machine allows, and how to get the rest",
	  "Tries each thing that funcstat uses, and says what to do about those missing.", DOCTOR,
	  command_doctor },
};

static void print_usage(FILE *file)
{
	fputs("funcstat: perf stat for one function\n\n"
	      "Usage: funcstat COMMAND [TARGET...] [OPTIONS] [-- COMMAND ARGS]\n\nCommands:\n",
	      file);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(file, "  %-10s%s\n", commands[i].name, commands[i].summary);
	fputs("\nTargets:\n"
	      "  vfs_read, 'tcp_*'        the program's, else its libraries', else the kernel's\n"
	      "  k:vfs_read               the kernel's\n"
	      "  libc:malloc, ./app:parse of a library or program, by name or path\n"
	      "  './app:ns::Table::find'  C++ and Rust, demangled or mangled\n"
	      "  ./app:parse.c:120-134    source lines\n"
	      "  parse+0x10..parse+0x4c   from one instruction to another\n"
	      "  open_it..close_it        from one function's entry to another's return\n"
	      "  usdt:PROVIDER:BEGIN..END from one USDT marker to another\n"
	      "  java:org.shop.Cart.pay   a Java method\n"
	      "  'py:app.views.*'         Python functions, by module and qualified name\n"
	      "  region:NAME              a block marked with funcstat.h, or from Java\n"
	      "\nExamples:\n"
	      "  sudo funcstat profile -- ./app input\n"
	      "  sudo funcstat hist libc:malloc -- ls -R /usr/include\n"
	      "  sudo funcstat stat -e cycles,cache-misses -p PID 'ngx_http_*' -d 10\n"
	      "  sudo funcstat hist vfs_write --by 'log2(count)' -d 5\n"
	      "  sudo funcstat top\n"
	      "  funcstat stat --hook --tree 'parse_*' -- ./app\n"
	      "\nfuncstat COMMAND --help gives a command's options.\n",
	      file);
}

static int run(const struct command *command, int count, char **words)
{
	struct options options;
	int status = options_parse(&options, command, count, words) ? EXIT_USAGE : EXIT_SUCCESS;

	if (!status && options.help)
		options_print_help(command);
	else if (!status)
		status = command->run(&options);
	options_free(&options);
	return status;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each "help"
static int dispatch(int argc, char **argv)
{
	struct suggestions suggestions = { .word = argv[1] };

	if (argc > 2 && !strcmp(argv[1], "help") && *argv[2] != '-')
		return dispatch(3, (char *[]){ argv[0], argv[2], "--help", NULL });
	if (argc < 2 || is_listed(argv[1], (const char *[]){ "-h", "--help", "help", NULL })) {
		print_usage(argc < 2 ? stderr : stdout);
		return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version"))
		return puts("funcstat " FUNCSTAT_VERSION) < 0;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return run(&commands[i], argc - 1, argv + 1);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		suggestions_offer(&suggestions, commands[i].name);
	SCOPED char *near = suggestions_finish(&suggestions);

	note("unknown command '%s'.%s See funcstat --help", argv[1], near);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	output_hold_descriptors();
	output_survive_limit();
	/* Only for the width of characters: numbers look the same everywhere. */
	setlocale(LC_CTYPE, "");
	int status = dispatch(argc, argv);

	/* Help and lists go straight to standard output. */
	return status ?: output_close(&(struct output){ stdout }) ? EXIT_FAILURE : EXIT_SUCCESS;
}
