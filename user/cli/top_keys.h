/* What the keys of `top` do. */
#pragma once

#include "cli/run.h"
#include "top/screen.h"

struct top {
	struct run run;
	struct top_table table;
	struct screen screen;
	struct profile pending; /* collected and not yet shown */
	bool quit;
};

/* Handles all the keys that wait. */
void keys_read(struct top *top);
struct strings keys_help(void);

/* Takes in the calls that have ended, and unless paused shows them. */
void top_refresh(struct top *top);
