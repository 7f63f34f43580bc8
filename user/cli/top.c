/* The top command: opens a run, and hands it to the live display. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/print.h"
#include "support/output.h"
#include "top/top.h"

static void print_span(const void *context, FILE *file, struct profile *span)
{
	print_profile(file, context, span, true);
}

int command_top(const struct options *options)
{
	struct request request = options->request;
	struct top_output output = { options->output, options->format ? print_span : NULL,
				     options };

	request.keeps_terminal = !options->batch && isatty(STDOUT_FILENO);
	output.live = request.keeps_terminal && !options->format && !options->output &&
		      isatty(STDIN_FILENO);
	return output_check(options->output) ? EXIT_FAILURE : top_run(&request, &output);
}
