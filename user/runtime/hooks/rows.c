/* Finds and makes the rows that calls count in. */
#include "runtime/hooks/internal.h"

/* There is no bound on distinct labels, so keep memory for the plain rows of later threads. */
static bool is_crowded(void)
{
	return LOAD(process.shared.used) > process.plan.label_limit;
}

static void label(const struct thread *thread, struct hook_row *row)
{
	const struct hook_plan *plan = &process.plan;

	if (row->caller)
		process_name_caller(row);
	if (!(plan->by_thread || plan->by_process) || is_crowded())
		return;
	row->pid = thread->owner->pid;
	row->tid = thread->owner->tid;
	copy_text(row->comm, thread->comm, COMM_SIZE);
	copy_text(row->process_comm, process.comm, COMM_SIZE);
}

static hook_ref row_new(struct thread *thread, const struct hook_row *key, hook_ref *bucket,
			const struct given *labels)
{
	uint64_t start = read_ticks();
	hook_ref ref = take_shared(sizeof(*key) + process.plan.values * sizeof(struct totals));
	struct hook_row *row = shared(ref);

	if (!ref)
		return 0;
	row->self = ref;
	row->caller = key->caller;
	row->values = key->values;
	if (labels && (row->given = take_shared(sizeof(*labels))))
		__builtin_memcpy(shared(row->given), labels, sizeof(*labels));
	if (process.plan.per)
		row->shares = take_shared(process.plan.values * sizeof(struct share));
	row->parent = key->parent;
	row->target = key->target;
	row->identity = thread->identity;
	row->owner = thread->owner_ref;
	row->totals[process.plan.values - 1].probes = 0; /* its last page is touched now */
	label(thread, row);
	do
		row->next_in_bucket = LOAD(*bucket);
	while (!SWAP_IF(*bucket, row->next_in_bucket, ref));
	do
		row->previous = LOAD(process.results->last_row);
	while (!SWAP_IF(process.results->last_row, row->previous, ref));
	discount_since(thread, start);
	return ref;
}

static hook_ref *bucket_of_row(const struct hook_row *key)
{
	uint64_t mixed = ((uint64_t)key->parent << 32 | key->target) ^ key->caller << 13 ^
			 (uint64_t)key->identity << 20 ^ key->values;

	return &process.unforked->buckets[spread_bits(mixed, BUCKET_BITS)];
}

static hook_ref look_up(const struct hook_row *key)
{
	for (hook_ref ref = LOAD(*bucket_of_row(key)); ref;) {
		const struct hook_row *row = shared(ref);

		if (row->target == key->target && row->parent == key->parent &&
		    row->caller == key->caller && row->values == key->values &&
		    row->identity == key->identity)
			return ref;
		ref = row->next_in_bucket;
	}
	return 0;
}

hook_ref row_find(struct thread *thread, uint32_t target, hook_ref parent, uint64_t caller,
		  const struct given *labels)
{
	struct hook_row key;

	key.caller = caller;
	key.values = label_of(labels);
	key.parent = parent;
	key.target = target;
	key.identity = thread->identity;
	hook_ref ref = look_up(&key);

	if (!ref && (caller || labels) && is_crowded()) {
		key.caller = key.values = 0;
		labels = NULL;
		ref = look_up(&key);
	}
	return ref ?: row_new(thread, &key, bucket_of_row(&key), labels);
}

hook_ref chunk_new(struct thread *thread)
{
	uint64_t start = read_ticks();
	hook_ref ref = take_shared(sizeof(struct chunk));

	if (ref)
		*(volatile __u64 *)shared(ref) = 0;
	thread->late += process.careful ? 0 : (int64_t)(read_ticks() - start);
	return ref;
}

void refuse_call(uint32_t target, enum reason reason)
{
	if (target > process.plan.targets)
		FETCH_ADD(process.run_counters->nameless, 1);
	else if (!process.plan.limit ||
		 FETCH_ADD(process.run_counters->calls.ended, 1) < process.plan.limit)
		FETCH_ADD(process.run_counters->refused[target].calls[reason], 1);
	if (process.plan.records)
		FETCH_ADD(process.run_counters->lost, 1);
}
