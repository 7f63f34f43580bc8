/* The result of a run, or of one interval of it, as plain data. */
#pragma once

#include <time.h>

#include "profile/branches.h"
#include "profile/explanation.h"
#include "profile/histogram.h"
#include "profile/labels.h"
#include "profile/observation.h"
#include "profile/workload.h"

enum {
	SCHEMA = 1,	 /* of the JSON */
	MOST_RUNS = 1000 /* that keep their own figures */
};

enum tail_calls {
	TAIL_CALLS_NONE,
	TAIL_CALLS_INCLUDED,
	TAIL_CALLS_EXCLUDED, /* in a run saved by a release that ended a call at any of them */
};

/* What was measured. Rows share it, so it lives as long as they do. */
struct subject {
	char *name, *object, *symbol, *file, *build_id;
	const char *probe;
	bool flat; /* its rows have no place in a tree */
	struct strings aliases;
	uint32_t order;
	bool named;	      /* and not matched by a glob */
	bool optional;	      /* has no row unless it was called */
	bool may_be_unrolled; /* so its calls are a lower bound */
	enum tail_calls tail_calls;
};

#define NOT_TIMED "not_timed" /* beside the keys of the reasons */
#define PATH_MARK "\x1f"

enum keep {
	KEEP_NONE,
	KEEP_LABELS = 1 << 0,
	KEEP_PARENTS = 1 << 1,
	KEEP_ALL = KEEP_LABELS | KEEP_PARENTS,
	KEEP_VALUES = 1 << 2, /* of the labels, only those of expressions */
};

struct row {
	const struct subject *subject;
	char *parent; /* in a tree, the names above it, each ended by PATH_MARK; otherwise NULL */
	labels_t labels; /* none without --by, or once the table of labels is full */
	/* An interval's `unwound` goes down when a call comes back on another fiber. */
	int64_t unmeasured[REASONS];
	/* Measured calls that lack their end, or their beginning. */
	uint64_t cut_short, started_late;
	bool joined_late; /* its caller had calls before it had probes, so its calls are a lower
			     bound */
	uint64_t
		resumed; /* for serve: by how much `unwound` has gone down, from scrape to scrape */
	uint64_t below_min;  /* calls that are in none of the other counts */
	uint64_t overhead;   /* the ns that being measured added to them all, or 0 if not known */
	uint64_t subtracted; /* from their time, as the cost of their own probes and nested ones */
	struct histogram values[MAX_VALUES];
	struct share shares[MAX_VALUES]; /* for --per */
	branches_t branches;
	struct observation seen;
	struct explanation *explanation; /* or NULL */
	double rank;	   /* once tidied: rows with more of it come first, if the arrangement has a
			      column */
	const char *rival; /* once tidied: the other name that begins most like its own, or NULL */
};

enum sort_column {
	SORT_BY_TIME,
	SORT_BY_NAME,
	SORT_BY_CALLS,
	SORT_BY_STATISTIC, /* plus one of those, of the event that a report leads with */
};

/* How a report is to show its rows. */
struct arrangement {
	enum sort_column column;
	double min_share; /* of its root, below which a node of a tree is folded */
};

struct measure {
	const char *name, *unit;
	double per_ns; /* if it only stands in for cycles: its count while a thread runs; else 0 */
};

/* Where a run was made, and what its reader should know. */
struct provenance {
	const char *version, *host, *kernel, *arch, *cpu;
	char *const *command;
	const struct strings *notes;
};

struct profile {
	uint64_t start_ns, duration_ns; /* the start is counted from that of the run */
	struct timespec started;	/* the run, by the wall clock */
	uint64_t started_ns;		/* and by CLOCK_MONOTONIC */
	ARRAY(struct measure) measures; /* time first */
	ARRAY(struct row) rows;
	struct sampling *sampling; /* or NULL */
	struct splits splits;
	const char *minimum;	       /* as --min had it, or NULL */
	const char *where, *per, *key; /* likewise */
	uint64_t left_out[LEFT_OUT];   /* calls that are in no row, by the verdict of --where */
	uint64_t unbegun;	       /* ends of spans that had no beginning */
	uint64_t reattachments;	       /* to files and cgroups that were replaced, */
	uint64_t gap_ns;	       /* and the time for which their calls may have gone unseen */
	struct workload workload;
	unsigned interval; /* counted from 1; 0 for a whole run */
	bool raw, tree;
	bool explains;
	const char *slow_from;	      /* the --min of explain, or NULL */
	double budget;		      /* the share that --max-overhead gave, or 0 */
	const char *branches;	      /* where they come from: "probes", "lbr" or "bts"; or NULL */
	const struct strings *advice; /* the words of the command that would take hooks, or NULL */
	bool distorted;		      /* by the probes' cost */
	struct arrangement arrangement;
	struct provenance origin;
	/* If it is the sum of several: each of them, with no tree and only the labels of values. */
	struct {
		const struct profile *at;
		size_t count;
	} runs;
};

struct reason_text {
	const char *key, *explanation;
};

extern const struct reason_text reason_texts[REASONS];

static inline uint64_t row_timed(const struct row *row)
{
	return histogram_timed(row->values);
}

/* The calls that hooks have only counted, under a budget. */
static inline int64_t row_not_timed(const struct row *row)
{
	return histogram_not_timed(row->values);
}

int64_t row_calls(const struct row *row);
void row_merge(struct row *into, const struct row *from);
/* The calls that there would have been with the probes on all the time, or NAN. */
double row_estimate(const struct profile *profile, const struct row *row);
/* Whether a budget has had them on only at times. */
bool row_has_windows(const struct profile *profile, const struct row *row);
/* The share of the time for which they were on. */
double row_observed(const struct profile *profile, const struct row *row);
/* Whether calls that lack a part, or were cut off, can have made the true figure higher. */
bool row_is_lower_bound(const struct row *row, size_t v, enum statistic statistic);
/* How much longer a call took for being measured, in ns, or NAN. */
double row_overhead(const struct row *row);
/* An event for each unit of --per, or NAN. */
double row_per_unit(const struct row *row, size_t v);
bool row_is_empty(const struct row *row);
/* Most time first. */
int row_compare_weights(const void *left, const void *right);
void row_free(struct row *row);

/* The same run with no rows. */
struct profile profile_like(const struct profile *profile);

/* Adds rows and duration. Rows that differ only in what is not kept become one. */
void profile_merge(struct profile *into, const struct profile *from, enum keep keep);

/* Drops the rows that say nothing, and puts those with the most time first. */
void profile_tidy(struct profile *profile);
/* A copy in that order, of what is kept. */
struct profile profile_view(const struct profile *profile, enum keep keep);
void profile_free(struct profile *profile);

/* An option that makes the figures of the two mean different things, or NULL. */
const char *profiles_differ(const struct profile *a, const struct profile *b);

/* The index of an event, or -1. */
int profile_find(const struct profile *profile, const char *name);
void subject_free(struct subject *subject);

/* event_order.c: a stand-in for cycles is shown only where it tells that calls were off the CPU. */
bool is_event_worth_showing(const struct profile *profile, size_t v);

/* The events in order: cycles first and time last. */
size_t shown_event(const struct profile *profile, size_t position);
/* The same in a table, where a tree leads with time. */
size_t listed_event(const struct profile *profile, size_t position);
size_t leading_event(const struct profile *profile);
