/* The pages of top that go down into a sampled function: its callees, and its lines. */
#pragma once

#include "profile/sampling.h"

struct inside_view {
	char *name, *object;
	bool lines;
	char *selected; /* the key of a row, or NULL for the one with the most time */
};

/* What it points to lasts until more samples come. */
struct inside_row {
	char *text, *key;
	const struct sampled_function *callee; /* or NULL */
	const struct sampled_line *line;       /* or NULL */
};

struct inside {
	ARRAY(struct inside_view) views; /* the last is on the screen */
	struct sampling *sampling;	 /* since the first was opened */

	/* Of that view. */
	const struct sampled_function *function; /* or NULL while it has no sample */
	ARRAY(struct inside_row) rows;
	size_t position;
	char *title;
	const char *headings;
};

void inside_open(struct inside *inside, const char *name, const char *object, bool lines);
/* Goes back to the view before it. */
void inside_close(struct inside *inside);
void inside_add_samples(struct inside *inside, const struct sampling *sampling);
void inside_move(struct inside *inside, int steps);
/* Or NULL. */
const struct inside_row *inside_selected(const struct inside *inside);
