/* Draws `top` with ncurses. */
#pragma once

#include "top/inside.h"
#include "top/table.h"

enum page {
	PAGE_TABLE,
	PAGE_DETAIL,
	PAGE_HELP,
	PAGE_REPORT,
	PAGE_INSIDE,
};

struct screen {
	enum page page;
	bool typing;	  /* the filter */
	bool overwritten; /* a command shares the terminal */
	size_t first;	  /* line on the page */
	char message[256];
	struct strings key_help;
	char *report;	 /* the text of a side run, */
	size_t scrolled; /* and how many of its lines are above the screen */
};

/* Fails on a terminal that ncurses does not know. */
bool screen_open(void);
void screen_close(void);
void screen_draw(struct screen *screen, const struct top_table *table, const struct inside *inside);
int screen_page_size(void);
