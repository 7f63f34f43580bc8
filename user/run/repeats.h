/* Runs of one command. Each is made by a process of its own, and comes back as a saved run. */
#pragma once

#include "profile/saved/saved.h"
#include "run/request.h"

/* Prints a profile as a saved run. */
typedef void save_t(FILE *file, const struct profile *profile);

struct repeats {
	struct request request; /* which shares its lists with the one that was given */
	save_t *save;
	int results; /* a file with a line for each run */
	int said;    /* one for the errors of the last, whose output is dropped; or -1 */
	size_t count;
	pid_t worker; /* that is making a run, or 0 */
	off_t before; /* the size of the results when it began */
};

enum ending {
	RUN_DONE,
	RUN_REFUSED, /* by funcstat, and the command has not run */
	RUN_FAILED,  /* the command has */
	RUN_INTERRUPTED,
};

struct repeats repeats_open(const struct request *request, save_t *save, bool quiet);
/* From here on SIGINT and SIGTERM only end the run at hand. */
void repeats_catch_signals(void);
void repeats_begin(struct repeats *repeats);
/* Waits for the run that has begun. `status` takes what to exit with. */
enum ending repeats_end(struct repeats *repeats, int *status);
/* Both of those. */
enum ending repeats_run(struct repeats *repeats, int *status);
/* Forgets the runs so far. */
void repeats_clear(struct repeats *repeats);
int repeats_read(const struct repeats *repeats, struct saved *saved);
void repeats_show_errors(const struct repeats *repeats);
/* The last line of those. The caller frees it. */
char *repeats_last_error(const struct repeats *repeats);
void repeats_close(struct repeats *repeats);
