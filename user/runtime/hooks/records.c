/* Writes the stream of trace, and keeps the calls inside a root until that one turns out slow. */
#include "runtime/hooks/internal.h"
#include "runtime/stream_room.h"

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

static bool have_block(hook_ref *block, size_t item)
{
	if (!LOAD(*block))
		SWAP_IF(*block, 0, take_shared(HOOK_BLOCK * item));
	return LOAD(*block);
}

static bool wait_for_room(uint64_t read)
{
	uint64_t start = read_ticks();
	bool moved = await_reader(&process.results->read, read, &process.hooks->head.owner);

	FETCH_ADD(process.run_counters->waited, read_ticks() - start);
	return moved;
}

/* The part of the ring that a record is in, or NULL if that is full or cannot be mapped. */
static const struct hook_block *block_for(const struct call_record *record, uint64_t turn)
{
	struct hook_results *results = process.results;
	struct hook_block *block =
		&results->blocks[(turn & (process.plan.record_count - 1)) / HOOK_BLOCK];
	int64_t room = (int64_t)stream_room(record, process.plan.record_count);

	for (uint64_t read; (int64_t)(turn - (read = LOAD(results->read))) >= room;)
		if (!process.plan.waits || process.sealed || !wait_for_room(read))
			return NULL;
	return have_block(&block->records, sizeof(struct call_record)) &&
			       (!process.plan.record_givens ||
				have_block(&block->givens, sizeof(struct given)))
		       ? block
		       : NULL;
}

void send_record(const struct thread *thread, struct call_record *record, const struct given *given)
{
	struct hook_results *results = process.results;
	const struct hook_block *block;
	uint64_t turn;

	record->pid = thread->owner->pid;
	record->tid = thread->owner->tid;
	if (record->role == ROLE_ROW) {
		record->cpu = current_cpu();
		copy_text(record->comm, thread->comm, COMM_SIZE);
	}
	do {
		if (!(block = block_for(record, turn = LOAD(results->sent)))) {
			/* An inner call that is missing is counted in its row. */
			if (record->role == ROLE_ROW)
				FETCH_ADD(process.run_counters->lost, 1);
			return;
		}
	} while (!SWAP_IF(results->sent, turn, turn + 1));
	struct call_record *place =
		(struct call_record *)shared(block->records) + turn % HOOK_BLOCK;
	struct given *own = (struct given *)shared(block->givens) + turn % HOOK_BLOCK;

	if (process.plan.record_givens && given)
		__builtin_memcpy(own, given, sizeof(*given));
	else if (process.plan.record_givens)
		own->formula = 0;
	*place = *record;
	__atomic_store_n(&place->turn, turn + 1, __ATOMIC_RELEASE);
}

static size_t given_size(void)
{
	return process.plan.recorder ? 0 : process.plan.given_size;
}

static size_t item_size(void)
{
	return INNER_CALL_SIZE(process.plan.values) + given_size();
}

static struct given *given_after(const struct inner_call *call)
{
	return given_size() ? (struct given *)((char *)call + INNER_CALL_SIZE(process.plan.values))
			    : NULL;
}

void keep_inner(struct thread *thread, struct call_record *record, const struct given *given)
{
	struct inner_log *log = &thread->inner;

	record->role = ROLE_INNER;
	if (!process.plan.holds_inner) {
		send_record(thread, record, given);
		return;
	}
	if (!(log->rings = log->rings ?: take_own(inner_log_size(item_size()))))
		return;
	struct inner_call *call = inner_log_next(
		log, item_size(), ticks_to_ns(record->end - record->start, process.plan.tick));

	inner_from_record(record, process.plan.values, call);
	if (given_size())
		__builtin_memcpy(given_after(call), given, sizeof(*given));
}

void hand_over_inner(struct thread *thread)
{
	struct call_record record = {};

	for (const struct inner_call *call; (call = inner_log_take(&thread->inner, item_size()));) {
		inner_to_record(call, process.plan.values, &record);
		send_record(thread, &record, given_after(call));
	}
	if (thread->recorder)
		recorder_hand_over(thread);
	send_record(thread,
		    &(struct call_record){ .values = { thread->inner.calls }, .role = ROLE_COUNT },
		    NULL);
}
