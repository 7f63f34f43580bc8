/* Reads regions' results. Each index and name is copied out once, and then bounded. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/regions/internal.h"
#include "profile/drain.h"
#include "profile/tree.h"
#include "support/system.h"

enum {
	PATIENCE = 200 * MILLISECOND
};

/* A writer may have been stopped or killed. What it adds later is taken the next time. */
void claim_await_writers(const struct claim *claim, uint32_t bank)
{
	uint64_t end = now_ns() + PATIENCE;

	for (int shard = 0; shard < ARENA_SHARDS; shard++)
		while (LOAD(claim->arena->progress.shards[shard].writers[bank]) && now_ns() < end)
			usleep(50);
}

static struct subject *subject_of(struct regions *regions, struct claim *claim, uint32_t row)
{
	char name[ARENA_NAME + 1] = "";

	if (!claim->subjects[row]) {
		memcpy(name, claim->arena->rows[row].name, ARENA_NAME);
		claim->subjects[row] = regions_subject(regions, name, claim->object);
	}
	return claim->subjects[row];
}

static labels_t labels_of(const struct regions *regions, const struct claim *claim,
			  const struct arena_row *row)
{
	uint32_t own = LOAD(row->pid);
	labels_t labels = {};

	EACH (kind, regions->plan->splits)
		if (own)
			APPEND(labels, label_of_task(*kind, row->comm, claim->pid ?: (pid_t)own,
						     LOAD(row->tid)));
	return labels;
}

/* A row is made after the one around it, so that one's path is known by now. */
static char *parent_of(struct claim *claim, uint32_t id, const char *name)
{
	uint32_t around = LOAD(claim->arena->rows[id].parent);
	const char *parent = around && around <= id ? claim->paths[around - 1] : NULL;

	if (!claim->paths[id])
		claim->paths[id] = tree_path(parent ?: "", name);
	return xstrdup(parent ?: "");
}

static struct row take_row(struct regions *regions, struct claim *claim, uint32_t id, uint32_t bank)
{
	struct arena *arena = claim->arena;
	struct row row = { subject_of(regions, claim, id),
			   .labels = labels_of(regions, claim, &arena->rows[id]),
			   .below_min = BOUNDED(TAKE(arena->rows[id].below[bank])) };

	if (regions->plan->tree)
		row.parent = parent_of(claim, id, row.subject->name);
	for (size_t v = 0; v < regions->plan->events->count; v++) {
		histogram_drain(&row.values[v], &arena->totals[v][id][bank], arena->chunks,
				ARENA_CHUNKS);
		row.values[v].noise = LOAD(arena->progress.noise[v]);
	}
	for (int loss = 0; loss < ARENA_LOSSES; loss++)
		row.unmeasured[loss] = (int64_t)BOUNDED(TAKE(arena->rows[id].losses[bank][loss]));
	claim->ended[id] += row_calls(&row) + row.below_min;
	uint64_t entered = BOUNDED(LOAD(arena->rows[id].entered));

	if (regions->stopped && !regions_reached_limit(regions) && entered > claim->ended[id])
		row.unmeasured[REASON_IN_FLIGHT] = (int64_t)(entered - claim->ended[id]);
	return row;
}

void regions_collect(void *self, struct profile *profile)
{
	struct regions *regions = self;

	for (size_t i = 0; regions->started && i < regions->claims.count; i++) {
		struct claim *claim = regions->claims.at[i];
		uint32_t bank = claim->bank;

		if (!regions->stopped) {
			STORE(claim->arena->bank, claim->bank = !bank);
			claim_await_writers(claim, bank);
		}
		uint64_t rows = LOAD(claim->arena->progress.rows);

		for (uint32_t id = 0; id < rows && id < ARENA_ROWS; id++)
			if (LOAD(claim->arena->rows[id].ready))
				APPEND(profile->rows, take_row(regions, claim, id, bank));
	}
	EACH (subject, regions->subjects)
		if (regions->plan->regions->count)
			APPEND(profile->rows, { *subject });
}

static bool read_record(struct regions *regions, struct claim *claim,
			const struct stream_reader *reader)
{
	const struct call_record *shared = &claim->arena->records[claim->tail % ARENA_RECORDS];

	if (LOAD(shared->turn) != claim->tail + 1)
		return false;
	struct call_record call = *(const volatile struct call_record *)shared;

	STORE(claim->arena->progress.tail, ++claim->tail);
	uint64_t tree = tree_of_thread(&call);

	call.pid = claim->pid ?: (pid_t)call.pid;
	call.reason = call.reason < ARENA_LOSSES ? call.reason : MEASURED;
	call.role = role_in_process(regions->plan, &call);
	call.cut_short = false;
	reader->call(
		reader->context,
		&(struct traced_call){ &call,
				       call.role == ROLE_COUNT
					       ? NULL
					       : subject_of(regions, claim, call.row % ARENA_ROWS),
				       .tree = tree });
	return true;
}

int regions_read_stream(void *self, const struct stream_reader *reader)
{
	struct regions *regions = self;
	int rows = 0;

	EACH (claim, regions->claims)
		for (int n = 0; n < ARENA_RECORDS && read_record(regions, *claim, reader); n++)
			rows++;
	/*
	 * Once the run has stopped, one pass has emptied it, whatever the program goes on writing.
	 */
	return regions->stopped ? 0 : rows;
}

void regions_status(const void *self, struct session_status *status)
{
	const struct regions *regions = self;

	status->reached_limit |= regions_reached_limit(regions);
	/* Those after the tail wait behind a record whose writer was killed. */
	EACH (claim, regions->claims) {
		const struct arena_progress *progress = &(*claim)->arena->progress;

		status->waited += LOAD(progress->waited);
		status->lost += LOAD(progress->lost) + LOAD(progress->head) - (*claim)->tail;
	}
}
