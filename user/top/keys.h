/* What the keys of `top` do. */
#pragma once

#include "run/repeats.h"
#include "run/run.h"
#include "top/screen.h"

struct top {
	struct run run;
	struct top_table table;
	struct screen screen;
	struct profile pending; /* collected and not yet shown */
	struct inside inside;
	struct repeats side_run; /* while it has a worker */
	bool warned, quit;
};

/* side_run.c: the first two start one, and the others look for its result and end it. */
void top_explain(struct top *top);
void top_measure_line(struct top *top);
void side_run_poll(struct top *top);
void side_run_stop(struct top *top);

/* Handles all the keys that wait. */
void keys_read(struct top *top);
struct strings keys_help(void);

/* Takes in the calls that have ended, and unless paused shows them. */
void top_refresh(struct top *top);
