/* Finds and makes the rows that calls count in, and sends their records. */
#include "runtime/hooks/internal.h"

enum {
	BUCKET_BITS = 16
};

_Static_assert(1 << BUCKET_BITS == HOOK_BUCKETS, "each bucket has a hash");

/* Labels end at half of the memory, so that the calls of later threads still have room. */
static bool is_crowded(void)
{
	return LOAD(process.hooks->used) > process.hooks->head.units / 2;
}

static void label(const struct thread *thread, struct hook_row *row)
{
	const struct hook_plan *plan = &process.plan;

	if (row->caller)
		process_name_caller(row);
	if (!(plan->by_thread || plan->by_process) || is_crowded())
		return;
	row->pid = thread->owner.ids >> 32;
	row->tid = (uint32_t)thread->owner.ids;
	copy_text(row->comm, thread->comm, COMM_SIZE);
	copy_text(row->process_comm, process.comm, COMM_SIZE);
}

static hook_ref row_new(struct thread *thread, const struct hook_row *key, hook_ref *bucket,
			const struct given *labels)
{
	uint64_t start = read_ticks();
	struct hooks *hooks = process.hooks;
	hook_ref ref =
		hooks_take(hooks, sizeof(*key) + process.plan.values * sizeof(struct totals));
	struct hook_row *row = shared(ref);

	if (!ref)
		return 0;
	row->caller = key->caller;
	row->values = key->values;
	if (labels && (row->given = hooks_take(hooks, sizeof(*labels))))
		__builtin_memcpy(shared(row->given), labels, sizeof(*labels));
	if (process.plan.per)
		row->shares = hooks_take(hooks, process.plan.values * sizeof(struct share));
	row->parent = key->parent;
	row->target = key->target;
	row->identity = thread->identity;
	row->thread = thread->self;
	row->totals[process.plan.values - 1].probes = 0; /* its last page is touched now */
	label(thread, row);
	do
		row->next_in_bucket = LOAD(*bucket);
	while (!SWAP_IF(*bucket, row->next_in_bucket, ref));
	do
		row->previous = LOAD(hooks->last_row);
	while (!SWAP_IF(hooks->last_row, row->previous, ref));
	discount_since(thread, start);
	return ref;
}

static hook_ref *bucket_of_row(const struct hook_row *key)
{
	uint64_t mixed = ((uint64_t)key->parent << 32 | key->target) ^ key->caller << 13 ^
			 (uint64_t)key->identity << 20 ^ key->values;

	return &process.hooks->buckets[spread_bits(mixed, BUCKET_BITS)];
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
	hook_ref ref = hooks_take(process.hooks, sizeof(struct chunk));

	if (ref)
		*(volatile __u64 *)shared(ref) = 0;
	thread->late += process.careful ? 0 : (int64_t)(read_ticks() - start);
	return ref;
}

void refuse_call(uint32_t target, enum reason reason)
{
	struct hook_refusals *refusals = shared(process.plan.refused);

	if (target > process.plan.targets)
		FETCH_ADD(process.hooks->nameless, 1);
	else if (!process.plan.limit || FETCH_ADD(process.hooks->ended, 1) < process.plan.limit)
		FETCH_ADD(refusals[target].calls[reason], 1);
	if (process.plan.records)
		FETCH_ADD(process.hooks->lost, 1);
}

static uint32_t current_cpu(void)
{
	uint32_t cpu = UINT32_MAX;

#ifdef __x86_64__
	/* Linux keeps it in the limit of this segment. */
	__asm__ volatile("lsl %1, %0" : "+r"(cpu) : "r"(0x7b) : "cc");
	cpu &= 0xfff;
#else
	if (!process.sealed)
		SYS(getcpu, (long)&cpu);
#endif
	return cpu;
}

void send_record(const struct thread *thread, struct call_record *record, const struct given *given)
{
	struct hooks *hooks = process.hooks;
	uint64_t head;

	record->pid = thread->owner.ids >> 32;
	record->tid = (uint32_t)thread->owner.ids;
	record->cpu = current_cpu();
	copy_text(record->comm, thread->comm, COMM_SIZE);
	do {
		head = LOAD(hooks->sent);
		if (head - LOAD(hooks->read) >= process.plan.record_count) {
			FETCH_ADD(hooks->lost, 1);
			return;
		}
	} while (!SWAP_IF(hooks->sent, head, head + 1));
	uint64_t index = head & (process.plan.record_count - 1);
	struct call_record *place = (struct call_record *)shared(process.plan.records) + index;
	struct given *values = (struct given *)shared(process.plan.record_givens) + index;

	if (process.plan.record_givens)
		__builtin_memcpy(values, given, sizeof(*given));
	*place = *record;
	STORE(place->turn, head + 1);
}
