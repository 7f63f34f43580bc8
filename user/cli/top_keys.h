/* What the keys of `top` do. */
#pragma once

#include "cli/top_hooks.h"
#include "top/screen.h"

struct top {
	struct run run;
	struct picks picks;
	struct top_table table;
	struct screen screen;
	struct profile pending; /* collected and not yet shown */
	pid_t explainer;	/* a funcstat explain that is at work, or 0 */
	int explanation;	/* the file that it writes to */
	bool warned, quit;
};

/* top_explain.c: starts to explain the selected function, sees whether that is done, and ends it.
 */
void top_explain(struct top *top);
void top_explain_poll(struct top *top);
void top_explain_stop(struct top *top);

/* Handles all the keys that wait. */
void keys_read(struct top *top);
struct strings keys_help(void);

/* Takes in the calls that have ended, and unless paused shows them. */
void top_refresh(struct top *top);
