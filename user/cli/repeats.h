/* Runs of one command. Each is made by a process of its own, and comes back as a saved run. */
#pragma once

#include "cli/options.h"
#include "profile/saved.h"

struct repeats {
	struct options options; /* of stat */
	int results;		/* a file with a line for each run */
	int said;		/* one for the errors of the last, whose output is dropped; or -1 */
	size_t count;
};

enum ending {
	RUN_DONE,
	RUN_REFUSED, /* by funcstat, and the command has not run */
	RUN_FAILED,  /* the command has */
	RUN_INTERRUPTED,
};

/* From here on SIGINT and SIGTERM only end the run at hand. The options are shared, and not freed.
 */
struct repeats repeats_open(const struct options *options, bool quiet);
/* `status` takes what to exit with. */
enum ending repeats_run(struct repeats *repeats, int *status);
/* Forgets the runs so far. */
void repeats_clear(struct repeats *repeats);
int repeats_read(const struct repeats *repeats, struct saved *saved);
void repeats_show_errors(const struct repeats *repeats);
/* The last line of those. The caller frees it. */
char *repeats_last_error(const struct repeats *repeats);
void repeats_close(struct repeats *repeats);

/* stat and hist with -r. */
int run_repeated(struct options *options);
