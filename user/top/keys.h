/* What the keys of `top` do. */
#pragma once

#include "run/repeats.h"
#include "run/run.h"
#include "top/screen.h"

struct top {
	struct run run;
	struct top_table table;
	struct screen screen;
	struct profile pending;	  /* collected and not yet shown */
	struct repeats explainer; /* the run that explains a function, while it has a worker */
	bool warned, quit;
};

/* explain_page.c: these start to explain the selected function, look for the result, and end it. */
void top_explain(struct top *top);
void top_explain_poll(struct top *top);
void top_explain_stop(struct top *top);

/* Handles all the keys that wait. */
void keys_read(struct top *top);
struct strings keys_help(void);

/* Takes in the calls that have ended, and unless paused shows them. */
void top_refresh(struct top *top);
