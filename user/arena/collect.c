/* Reads regions' results. Each index and name is copied out once, and then bounded. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "arena/internal.h"
#include "support/system.h"

#define TAKE(place) __atomic_exchange_n(&(place), 0, __ATOMIC_RELAXED)
/* So that no sum of counts overflows. */
#define BOUNDED(count) ((count) & ((1ULL << 40) - 1))

enum {
	PATIENCE = 200 * MILLISECOND
};

static const uint32_t reasons[] = { REASON_UNWOUND, REASON_TOO_DEEP, REASON_NO_ROOM, MEASURED };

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

static void take_totals(struct arena *arena, struct arena_totals *totals, struct histogram *into)
{
	for (uint32_t octave = 0; octave < OCTAVES; octave++) {
		uint32_t chunk = LOAD(totals->chunks[octave]) % ARENA_CHUNKS;

		for (uint32_t i = 0; chunk && i < OCTAVE_BUCKETS; i++) {
			uint64_t count = BOUNDED(TAKE(arena->chunks[chunk][i]));

			if (count)
				APPEND(into->buckets, { octave * OCTAVE_BUCKETS + i, count });
			into->count += count;
		}
	}
	if (!into->count)
		return;
	into->sum = TAKE(totals->sum);
	into->self = (int64_t)(into->sum - TAKE(totals->nested));
	into->floor = (int64_t)(TAKE(totals->floor) & INT64_MAX >> 13);
	into->min = ~TAKE(totals->inverted_min);
	into->max = TAKE(totals->max);
	histogram_confine(into);
}

static struct key key_of(const struct regions *regions, const struct claim *claim,
			 const struct arena_row *label)
{
	uint32_t own = LOAD(label->pid), pid = claim->pid ?: (pid_t)own;
	uint32_t id = regions->options->split == SPLIT_PROCESS ? pid : LOAD(label->tid);
	char comm[sizeof(label->comm) + 1] = "";

	if (!own || !regions->options->split)
		return (struct key){};
	memcpy(comm, label->comm, sizeof(label->comm));
	return (struct key){ formatted("%s %u", comm, id), id, pid };
}

static struct row take_row(struct regions *regions, struct claim *claim, uint32_t id, uint32_t bank)
{
	struct arena *arena = claim->arena;
	struct row row = { subject_of(regions, claim, id),
			   key_of(regions, claim, &arena->rows[id]) };

	for (size_t v = 0; v < regions->options->events->count; v++) {
		take_totals(arena, &arena->totals[v][id][bank], &row.values[v]);
		row.values[v].noise = LOAD(arena->progress.noise[v]);
	}
	for (int loss = 0; loss < ARENA_LOSSES; loss++)
		row.unmeasured[reasons[loss]] =
			(int64_t)BOUNDED(TAKE(arena->rows[id].losses[bank][loss]));
	claim->ended[id] += row_calls(&row);
	uint64_t entered = BOUNDED(LOAD(arena->rows[id].entered));

	if (regions->stopped && !regions_reached_limit(regions) && entered > claim->ended[id])
		row.unmeasured[REASON_IN_FLIGHT] = (int64_t)(entered - claim->ended[id]);
	return row;
}

void regions_collect(struct regions *regions, struct profile *profile)
{
	if (!regions)
		return;
	for (size_t i = 0; regions->options && i < regions->claims.count; i++) {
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
		APPEND(profile->rows, { *subject });
}

static bool read_record(struct regions *regions, struct claim *claim,
			const struct stream_reader *reader)
{
	const struct arena_record *shared = &claim->arena->records[claim->tail % ARENA_RECORDS];

	if (LOAD(shared->turn) != claim->tail + 1)
		return false;
	struct arena_record copy = *(const volatile struct arena_record *)shared;
	struct call_record call = { { copy.start, claim->pid ?: (pid_t)copy.pid, copy.tid,
				      copy.cpu },
				    copy.end,
				    copy.valid,
				    reasons[MIN(copy.loss, ARENA_LOSSES)] };

	STORE(claim->arena->progress.tail, ++claim->tail);
	memcpy(call.origin.comm, copy.comm, sizeof(copy.comm));
	memcpy(call.values, copy.values, sizeof(copy.values));
	reader->call(
		reader->context,
		&(struct traced_call){ &call, subject_of(regions, claim, copy.row % ARENA_ROWS) });
	return true;
}

int regions_read_stream(struct regions *regions, const struct stream_reader *reader)
{
	int rows = 0;

	for (size_t i = 0; regions && i < regions->claims.count; i++)
		for (int n = 0;
		     n < ARENA_RECORDS && read_record(regions, regions->claims.at[i], reader); n++)
			rows++;
	/* Once stopped, one round has emptied it, whatever the program goes on writing. */
	return regions && regions->stopped ? 0 : rows;
}

uint64_t regions_lost(const struct regions *regions)
{
	uint64_t lost = 0;

	/* Those after the tail wait behind a record whose writer was killed. */
	for (size_t i = 0; regions && i < regions->claims.count; i++) {
		const struct claim *claim = regions->claims.at[i];

		lost += LOAD(claim->arena->progress.lost) + LOAD(claim->arena->progress.head) -
			claim->tail;
	}
	return lost;
}
