/* The serve command: measures without end, and answers Prometheus. */
#include "cli/commands.h"
#include "cli/http.h"
#include "run/run.h"
#include "support/system.h"
#include "view/data/data.h"
#include "view/text/text.h"

struct server {
	struct run run;
	struct profile total;
};

/* The maps hold everything between scrapes, so nothing depends on there being any. */
static void print_page(void *context, FILE *page)
{
	struct server *server = context;
	struct profile interval = run_collect(&server->run);

	EACH (row, interval.rows)
		row->resumed =
			row->unmeasured[REASON_UNWOUND] < 0 ? -row->unmeasured[REASON_UNWOUND] : 0;
	profile_merge(&server->total, &interval, KEEP_ALL);
	profile_free(&interval);
	struct profile view = profile_view(&server->total, KEEP_ALL);

	print_metrics(page, &view);
	profile_free(&view);
}

static int serve(struct server *server, struct http *http)
{
	struct run *run = &server->run;

	note("serving %s", http_url(http));
	if (run_start(run))
		return EXIT_FAILURE;
	server->total = profile_like(&run->blank);
	for (bool more = false;
	     run_wait(run, more ? 0 : now_ns() + SECOND, http_descriptor(http)) != WAKE_END;)
		more = http_work(http);
	run_stop(run);
	profile_free(&server->total);
	return EXIT_SUCCESS;
}

int command_serve(const struct options *options)
{
	struct server server = {};
	struct request request = options->request;
	struct http *http = http_open(options->listen ?: DEFAULT_ADDRESS, print_page, &server);

	if (!http)
		return EXIT_FAILURE;
	request.collects_often = true;
	int status = run_attach(&server.run, &request) ?: serve(&server, http);

	http_close(http);
	return run_finish(&server.run, status);
}
