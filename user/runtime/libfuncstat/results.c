/* Writes to the arena's rows and histograms. Threads share them, with no lock. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/glob.h"
#include "runtime/libfuncstat/internal.h"

/* Threads get rows apart while that is cheap, so that they do not share cache lines. */
static struct arena_row label_for(const struct thread *thread, const char *name, uint32_t parent)
{
	struct arena_row label = { .key = thread->tid % ARENA_SHARDS, .parent = parent };

	snprintf(label.name, sizeof(label.name), "%.*s", ARENA_NAME - 1, name);
	if (given_plan->split && LOAD(arena->progress.rows) < ARENA_ROWS * 3 / 4) {
		label.pid = thread->pid;
		label.tid = label.key =
			given_plan->split == ARENA_BY_THREAD ? thread->tid : thread->pid;
		memcpy(label.comm, thread->comm, sizeof(label.comm));
	}
	return label;
}

/* Two threads may each make a row for one key: readers merge them. */
static uint32_t find_row(const struct thread *thread, const char *name, uint32_t parent)
{
	struct arena_row label = label_for(thread, name, parent);
	uint64_t count = MIN(LOAD(arena->progress.rows), ARENA_ROWS);

	for (uint32_t i = 0; i < count; i++) {
		const struct arena_row *row = &arena->rows[i];

		if (LOAD(row->ready) && row->pid == label.pid && row->parent == parent &&
		    !strcmp(row->name, label.name) &&
		    (row->key == label.key || (!label.pid && count > ARENA_ROWS / 4)))
			return i + 1;
	}
	count = FETCH_ADD(arena->progress.rows, 1);
	if (count >= ARENA_ROWS)
		return ROW_NONE;
	arena->rows[count] = label;
	STORE(arena->rows[count].ready, true);
	return count + 1;
}

uint32_t row_for(struct thread *thread, struct funcstat_region *region)
{
	static uint64_t last_id;
	enum wanted wanted = patterns_want(given_plan->patterns, region->name, NULL);
	uint32_t row = !wanted ? ROW_UNWANTED
			       : find_row(thread, region->name, 0) |
					 (wanted == WANTED_INSIDE ? ROW_INSIDE : 0);

	if (!LOAD(region->id)) {
		uint64_t id = FETCH_ADD(last_id, 1) + 1;

		/* Beyond that a region is looked up each time. */
		if (id >= REGION_IDS - 1)
			return row;
		SWAP_IF(region->id, 0, id);
	}
	return thread->rows[LOAD(region->id) % REGION_IDS] = row;
}

uint32_t row_under(struct thread *thread, uint32_t parent, uint32_t root)
{
	if (parent > ARENA_ROWS || root > ARENA_ROWS)
		return root;
	struct nested_row *known = &thread->nested_rows[(parent * 31 + root) % NESTED_ROWS];

	if (known->parent != parent || known->root != root) {
		uint32_t row = find_row(thread, arena->rows[root - 1].name, parent);

		*known = (struct nested_row){ parent, root, row == ROW_NONE ? root : row };
	}
	return known->row;
}

static bool is_inner(const struct thread *thread, const struct open_region *open)
{
	return open->inside && traces_trees(thread);
}

void count_entry(struct thread *thread, struct open_region *open)
{
	uint32_t row = open->row;

	open->counted = row != ROW_CALIBRATION &&
			(open->inside ? open->nesting
				      : is_past_skip(&arena->progress.calls, given_plan->skip,
						     atomic_fetch_and_add));
	if (!open->counted)
		return;
	if (is_inner(thread, open))
		thread->inner.calls++;
	else
		ADD(*(row == ROW_NONE ? &arena->progress.nameless : &arena->rows[row - 1].entered),
		    1);
	open->counted = row != ROW_NONE;
	open->nesting += open->counted;
	if (open->nesting == 1 && open->counted)
		inner_log_open(&thread->inner);
}

/* Sends it as a row, or keeps it as a part of one. */
static void trace(struct thread *thread, const struct open_region *open, struct call_record *pass)
{
	pass->row = open->row - 1;
	pass->role = is_inner(thread, open) ? ROLE_INNER : ROLE_ROW;
	pass->depth = open->nesting - 1;
	if (thread->states)
		send_self(thread, open, pass);
	else
		(is_inner(thread, open) ? keep_inner : send_row)(thread, pass);
}

/* Returns a bank that funcstat will not read before it is closed, or -1 if the run is over. */
static int open_bank(const struct thread *thread, __u64 **writers)
{
	while (__atomic_load_n(&arena->generation, __ATOMIC_SEQ_CST) == thread->generation) {
		uint32_t bank = LOAD(arena->bank) & 1;

		*writers = &arena->progress.shards[thread->tid % ARENA_SHARDS].writers[bank];
		FETCH_ADD(**writers, 1);
		if (__atomic_load_n(&arena->generation, __ATOMIC_SEQ_CST) == thread->generation &&
		    bank == (__atomic_load_n(&arena->bank, __ATOMIC_SEQ_CST) & 1))
			return (int)bank;
		FETCH_ADD(**writers, -1);
	}
	return -1;
}

static struct sample sample_of(const struct thread *thread, const struct open_region *open,
			       uint32_t v)
{
	int64_t floor = thread->subtract ? thread->floor[v] : 0;

	return (struct sample){ thread->last.values[v], open->nested[v], floor,
				(int64_t)open->unseen.passes *
						(thread->floor[v] + thread->residue[v]) +
					(int64_t)open->unseen.ways * mark_cost[v] };
}

static bool add_value(struct totals *totals, struct sample sample)
{
	uint32_t bucket = bucket_of(sample.value);
	__u32 *chunk = &totals->chunks[bucket / OCTAVE_BUCKETS];

	if (!LOAD(*chunk)) {
		uint64_t fresh = FETCH_ADD(arena->progress.chunks, 1) + 1;

		if (fresh >= ARENA_CHUNKS)
			return false;
		SWAP_IF(*chunk, 0, fresh);
	}
	totals_add(totals, &arena->chunks[LOAD(*chunk) % ARENA_CHUNKS], bucket, sample, raise_word);
	return true;
}

bool count_pass(struct thread *thread, const struct open_region *open)
{
	struct call_record *pass = &thread->last;
	__u64 *writers;

	pass->reason = MEASURED;
	if (is_inner(thread, open)) {
		trace(thread, open, pass);
		return true;
	}
	int bank = open_bank(thread, &writers);

	if (bank < 0)
		return true;
	bool below =
		!given_plan->trace && !record_reaches(pass, given_plan->minimum, thread->values);
	enum call_fate fate =
		fate_of((struct ended_call){ below, open->inside }, &arena->progress.calls,
			given_plan->limit, atomic_fetch_and_add);

	if (fate == CALL_BELOW_MIN)
		ADD(arena->rows[open->row - 1].below[bank], 1);
	for (uint32_t v = 0; fate == CALL_MEASURED && v < thread->values; v++) {
		if (pass->valid >> v & 1 &&
		    !add_value(&arena->totals[v][open->row - 1][bank],
			       sample_of(thread, open, v)) &&
		    !v) {
			ADD(arena->rows[open->row - 1].losses[bank][REASON_NO_ROOM], 1);
			break;
		}
	}
	if (fate == CALL_MEASURED && given_plan->trace)
		trace(thread, open, pass);
	FETCH_ADD(*writers, -1);
	return !below;
}

void count_loss(struct thread *thread, const struct open_region *open, enum reason loss)
{
	uint64_t start = open->start.values[0];
	struct call_record pass = { .start = start,
				    .end = MAX(start, thread->last.end),
				    .reason = loss };
	__u64 *writers;

	thread->last.end = pass.end;
	if (is_inner(thread, open)) {
		trace(thread, open, &pass);
		return;
	}
	int bank = open_bank(thread, &writers);

	if (bank < 0)
		return;
	if (takes_from_limit(&arena->progress.calls, given_plan->limit, atomic_fetch_and_add)) {
		ADD(arena->rows[open->row - 1].losses[bank][loss], 1);
		if (given_plan->trace)
			trace(thread, open, &pass);
	}
	FETCH_ADD(*writers, -1);
}
