/* Reads regions' results. Each index and name is copied out once, and then bounded. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/regions/internal.h"
#include "profile/drain.h"
#include "profile/tree.h"
#include "support/system.h"

enum {
	PATIENCE = 200 * MILLISECOND,
	MOST_CHILDREN = 1024
};

/* A writer may have been stopped or killed. What it adds later is taken the next time. */
void claim_await_writers(const struct claim *claim, uint32_t bank)
{
	uint64_t end = now_ns() + PATIENCE;

	for (int shard = 0; shard < ARENA_SHARDS; shard++)
		while (LOAD(claim->arena->progress.shards[shard].writers[bank]) && now_ns() < end)
			usleep(50);
}

struct subject *claim_subject(struct regions *regions, struct claim *claim, uint32_t row)
{
	char name[ARENA_NAME + 1] = "";

	if (!claim->subjects[row]) {
		memcpy(name, claim->arena->rows[row].name, ARENA_NAME);
		claim->subjects[row] = regions_subject(regions, name, claim->object);
	}
	return claim->subjects[row];
}

static pid_t find_child(const struct claim *claim, pid_t own)
{
	EACH (child, claim->children)
		if (child->own == own)
			return child->pid;
	return 0;
}

pid_t claim_pid(struct claim *claim, uint32_t own)
{
	if (!claim->pid || (claim->orders && claim->pid == claim->own_pid))
		return (pid_t)own;
	if (!claim->orders || (pid_t)own == claim->own_pid)
		return claim->pid;
	if (find_child(claim, (pid_t)own) || claim->children.count >= MOST_CHILDREN)
		return find_child(claim, (pid_t)own) ?: (pid_t)own;
	pids_t below = processes_below(&(pids_t){ &claim->pid, 1 });
	pid_t found = (pid_t)own;

	EACH (pid, below)
		found = own_id(*pid) == (pid_t)own ? *pid : found;
	free(below.at);
	return APPEND(claim->children, { (pid_t)own, found })->pid;
}

static labels_t labels_of(const struct regions *regions, struct claim *claim,
			  const struct arena_row *row)
{
	uint32_t own = LOAD(row->pid);
	labels_t labels = {};

	EACH (kind, regions->plan->splits)
		if (own)
			APPEND(labels, label_of_task(*kind, row->comm, claim_pid(claim, own),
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
	struct row row = { claim_subject(regions, claim, id),
			   .labels = labels_of(regions, claim, &arena->rows[id]),
			   .below_min = BOUNDED(TAKE(arena->rows[id].below[bank])) };

	if (regions->plan->tree)
		row.parent = parent_of(claim, id, row.subject->name);
	/* A pass reads the clock twice, and its floor is one of those. */
	regions->overhead += 2 * BOUNDED(LOAD(arena->totals[0][id][bank].floor));
	for (size_t v = 0; v < regions->plan->events->count; v++) {
		struct histogram *values = &row.values[v];
		uint64_t guessed = histogram_drain(values, &arena->totals[v][id][bank],
						   arena->chunks, ARENA_CHUNKS);

		values->noise =
			region_noise(LOAD(arena->progress.noise[v]), guessed, values->count);
		if (!v)
			row.subtracted = guessed + BOUNDED((uint64_t)values->floor);
	}
	for (int loss = 0; loss < ARENA_LOSSES; loss++)
		row.unmeasured[loss] = (int64_t)BOUNDED(TAKE(arena->rows[id].losses[bank][loss]));
	claim->ended[id] += row_calls(&row) + row.below_min;
	uint64_t entered = BOUNDED(LOAD(arena->rows[id].entered));

	if (regions->stopped && !regions_reached_limit(regions) && entered > claim->ended[id])
		row.unmeasured[REASON_IN_FLIGHT] = (int64_t)(entered - claim->ended[id]);
	return row;
}

/* In explain, those of --inside are only frames. */
static bool has_row(const struct regions *regions, const struct subject *subject)
{
	return !regions->plan->explains || !subject->optional;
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
			if (LOAD(claim->arena->rows[id].ready) &&
			    has_row(regions, claim_subject(regions, claim, id)))
				APPEND(profile->rows, take_row(regions, claim, id, bank));
	}
	EACH (subject, regions->subjects)
		if (regions->plan->regions->count && !regions->failed && has_row(regions, *subject))
			APPEND(profile->rows, { *subject });
	if (regions->stopped && regions->lacks_states)
		APPEND(*regions->plan->notes,
		       xstrdup("some regions cannot be explained, as their program has an older "
			       "libfuncstat, or a seccomp filter"));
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

	call.pid = claim_pid(claim, call.pid);
	call.reason = call.reason < ARENA_LOSSES ? call.reason : MEASURED;
	call.role = role_in_process(regions->plan, &call);
	call.cut_short = false;
	struct traced_call traced = {
		&call,
		call.role == ROLE_COUNT ? NULL
					: claim_subject(regions, claim, call.row % ARENA_ROWS),
		.tree = tree
	};

	if (regions->plan->explains)
		regions_explain(regions, claim, &traced, reader);
	else
		reader->call(reader->context, &traced);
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
	status->failed |= regions->failed;
	status->overhead +=
		regions->overhead + (regions->agents ? agents_overhead(regions->agents) : 0);
	status->overhead_is_low |= regions->started;
	/* Those after the tail wait behind a record whose writer was killed. */
	EACH (claim, regions->claims) {
		const struct arena_progress *progress = &(*claim)->arena->progress;

		status->waited += LOAD(progress->waited);
		status->lost += LOAD(progress->lost) + LOAD(progress->head) - (*claim)->tail;
	}
}
