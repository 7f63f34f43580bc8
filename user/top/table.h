/* What `top` shows, apart from how it is drawn: lines, their order, and the selection. */
#pragma once

#include "profile/occurrence.h"
#include "profile/ratios.h"
#include "profile/sampling.h"
#include "view/format.h"

enum {
	TREND_LENGTH = 32,
	FILTER_SIZE = 64
};

struct line {
	char *name, *object;
	const struct subject *subject; /* while it has exact probes */
	struct object *handle;	       /* of a sampled function, with its address */
	uint64_t address;
	uint64_t samples[2];		      /* by `totals` */
	const struct row *rows[2];	      /* likewise; NULL before the first refresh */
	uint64_t pending;		      /* samples of the interval under way */
	uint64_t blocked[2], pending_blocked; /* ns, likewise */
	uint64_t probed_at;		      /* how much of the total had passed by then */
	double trend[TREND_LENGTH];
	double sort_value;
};

struct top_table {
	struct profile spans[2]; /* the last interval and the total */
	struct profile trees[2]; /* likewise, if the run has one */
	struct profile threads;	 /* of the opened line, since it was opened */
	uint64_t samples[2];
	ARRAY(struct line *) lines, shown;
	struct line *selected;
	ratios_t ratios;
	const struct ratio *ipc;
	const char *sampled_event; /* NULL with targets */
	int off_cpu;		   /* which event that is, or -1 */
	size_t event, sort_column;
	bool totals, reversed, paused;
	bool follows; /* until the user takes over, the selection is the first line */
	char filter[FILTER_SIZE];
	struct strings callees; /* if the lines are the callers of that chain, innermost first */
};

void top_table_init(struct top_table *table, const struct profile *run, const char *sampled_event);
void top_table_free(struct top_table *table);

/* Samples go in first. They belong to the interval that top_table_update() then ends. */
void top_table_add_samples(struct top_table *table, const hot_spots_t *spots);
void top_table_add_blocked(struct top_table *table, const struct sampling *sampling);
void top_table_update(struct top_table *table, const struct profile *interval);
/* The last interval or the total, as a report has it. The caller frees it. */
struct profile top_table_view(const struct top_table *table, bool total);
void top_table_reset(struct top_table *table);
void top_table_forget_samples(struct top_table *table);
void top_table_forget_threads(struct top_table *table);
void top_table_set_subject(struct top_table *table, struct line *line,
			   const struct subject *subject);

/* Filters and sorts. The selection stays with its line while that is shown. */
void top_table_arrange(struct top_table *table);
size_t top_table_position(const struct top_table *table);
void top_table_move(struct top_table *table, int steps);

struct column {
	const char *heading, *help;
	int width; /* 0 for the name */
	double (*value)(const struct top_table *table, const struct line *line);
	enum {
		SHOWS_NAME,
		SHOWS_RATE,
		SHOWS_PERCENT,
		SHOWS_EVENT,
		SHOWS_RATIO,
		SHOWS_TREND
	} shows;
};

extern const struct column columns[];
extern const size_t column_count;

bool column_is_shown(const struct top_table *table, const struct column *column);

/* A line of the table, or with NULL its headings. The caller frees it. */
char *top_table_format(const struct top_table *table, const struct line *line,
		       const struct style *style);
char *top_table_summary(const struct top_table *table);

/* The table for a file or a pipe. */
void top_table_print(FILE *file, const struct top_table *table, const struct style *style);
