/*
 * The results of one process, which can write anything to them at any time. Its threads use no
 * atomic instruction, so nothing is taken out: a private mirror remembers what has been read.
 */
#pragma once

#include "backend/hooks/internal.h"

/* What is known of a row that has been seen. */
struct known_row {
	const struct hook_row *row;
	const struct hook_owner *owner;
	const struct subject *subject; /* or NULL for one that is not shown */
	char *parent, *path;
	labels_t labels;
	uint32_t depth;
	uint64_t ended, tallied;
};

struct results {
	int fd;
	pid_t pid;
	uint64_t units;
	struct {
		char *shared, *mirror;
	} stretches[STRETCHES];
	struct hook_results *head;
	bool gone;		      /* its process has ended, or called exec */
	ARRAY(struct known_row) rows; /* oldest first, so a parent comes before its children */
	uint64_t read;		      /* records */
};

struct hook_reader {
	ARRAY(struct results *) processes;
	struct subject *targets;
	ARRAY(struct subject *) regions;
	struct catalog callers;
	struct profile ended; /* the rows of processes that are gone, until they are collected */
	struct hook_refusals *refused; /* as far as they have been collected */
	uint64_t swept_at, alerted_at, overhead, unbegun;
	/* Records behind one whose writer was killed: of processes that are gone, and of the
	 * others. */
	uint64_t unread, waiting;
	pids_t spoiled; /* the processes that have overwritten their results */
};

/* results.c: takes the descriptor. Returns NULL if they cannot be read. */
struct results *results_open(struct arrival arrival);
void results_close(struct results *results);
/* NULL unless all of it is inside them. */
void *results_at(struct results *results, hook_ref ref, size_t size);
/* Of what results_at() has given. */
void *results_mirror(const struct results *results, const void *place);
void results_see_if_gone(struct results *results);

static inline bool results_are_whole(const struct results *results)
{
	return LOAD(results->head->magic) == RESULTS_MAGIC;
}

/* How much a word has grown since the last time. */
static inline uint64_t growth(const void *word, void *mirror)
{
	uint64_t *seen = mirror, before = *seen;

	*seen = __atomic_load_n((const uint64_t *)word, __ATOMIC_ACQUIRE);
	return *seen - before;
}

/* row_names.c */
/* NULL for the runtime's own target, and for nonsense. */
const struct subject *subject_of(const struct hooked *hooked, struct results *results,
				 uint32_t target);
void meet_new_rows(const struct hooked *hooked, struct results *results);

/* rows.c: adds what is new in them. */
void rows_take(const struct hooked *hooked, struct results *results, struct profile *profile);
uint64_t ticks_in_ns(const struct hooked *hooked, uint64_t ticks);

/* records.c: passes on those of all processes in the order of their ends. Returns how many. */
int records_read(const struct hooked *hooked, const struct stream_reader *reader);
bool records_are_waiting(const struct hooked *hooked, struct results *results);
