/* Writes the stream of trace, and keeps the regions inside one until that turns out slow. */
#include <sched.h>
#include <string.h>

#include "runtime/libfuncstat/internal.h"
#include "runtime/stream_room.h"

#define LOG_SIZE inner_log_size(sizeof(struct inner_call))

bool regions_migrate;

static bool wait_for_room(uint64_t tail)
{
	uint64_t start = clock_ns();
	bool moved = await_reader(&arena->progress.tail, tail, &arena->owner);

	ADD(arena->progress.waited, clock_ns() - start);
	return moved;
}

static void send(const struct thread *thread, const struct call_record *pass)
{
	uint64_t turn, room = stream_room(pass, ARENA_RECORDS);

	for (bool taken = false; !taken;) {
		uint64_t tail = LOAD(arena->progress.tail);

		turn = LOAD(arena->progress.head);
		if (turn - tail < room) {
			taken = SWAP_IF(arena->progress.head, turn, turn + 1);
		} else if (!given_plan->waits || !wait_for_room(tail)) {
			ADD(arena->progress.lost, pass->role == ROLE_ROW);
			return;
		}
	}
	struct call_record *record = &arena->records[turn % ARENA_RECORDS];

	*record = *pass;
	record->pid = thread->pid;
	record->tid = thread->tid;
	record->cpu = sched_getcpu();
	record->reason = pass->reason == MEASURED ? ARENA_LOSSES : pass->reason;
	memcpy(record->comm, thread->comm, sizeof(record->comm));
	STORE(record->turn, turn + 1);
}

static size_t item_size(const struct thread *thread)
{
	return INNER_CALL_SIZE(thread->values);
}

static bool has_minimum(const struct thread *thread)
{
	for (uint32_t v = 0; v < thread->values; v++)
		if (given_plan->minimum[v])
			return true;
	return false;
}

void keep_inner(struct thread *thread, const struct call_record *pass)
{
	struct inner_log *log = &thread->inner;

	if (!regions_migrate && !has_minimum(thread)) {
		send(thread, pass);
		return;
	}
	log->rings = log->rings
			     ?: map_memory(0, LOG_SIZE, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	if (log->rings)
		inner_from_record(pass, thread->values,
				  inner_log_next(log, item_size(thread), pass->end - pass->start));
}

void send_row(struct thread *thread, const struct call_record *pass)
{
	struct call_record record = {};

	if (!(traces_trees(thread) ? tree_is_wanted : record_reaches)(pass, given_plan->minimum,
								      thread->values))
		return;
	for (const struct inner_call *call;
	     (call = inner_log_take(&thread->inner, item_size(thread)));) {
		inner_to_record(call, thread->values, &record);
		send(thread, &record);
	}
	if (traces_trees(thread))
		send(thread, &(struct call_record){ .values = { thread->inner.calls },
						    .role = ROLE_COUNT });
	send(thread, pass);
}

void send_self(struct thread *thread, const struct open_region *open,
	       const struct call_record *pass)
{
	struct call_record self = *pass;

	self.role = ROLE_INNER;
	for (uint32_t v = 0; v < thread->values; v++)
		self.values[v] = net_value((int64_t)pass->values[v], 0, open->nested[v]);
	if (pass->reason == MEASURED)
		send(thread, &self);
	if (!open->inside)
		send(thread, pass);
}

void inner_release(struct inner_log *log)
{
	if (log->rings)
		munmap(log->rings, LOG_SIZE);
}
