/* Connects a thread with the tally in which its trampolines count the calls that are not timed. */
#include "runtime/hooks/internal.h"

#define NO_LIMIT (1ULL << 62)

/* For a slot that two threads have a claim on. With its limit of 0, both always call the runtime.
 */
static const struct hook_tally contested;

static bool is_abandoned(const struct hook_tally *tally)
{
	return tally != &contested &&
	       (tally->pointer == thread_pointer() || thread_has_ended(tally->tid));
}

static void occupy(struct hook_tally **slot, struct hook_tally *tally)
{
	for (struct hook_tally *was = NULL;
	     !SWAP_IF(*slot, was,
		      !was || is_abandoned(was) ? tally : (struct hook_tally *)&contested);)
		was = LOAD(*slot);
}

/* A child never reuses its parent's, as its first thread may still point to one of those. */
static struct hook_tally **find_slot(struct hook_tally **last)
{
	if (process.injection)
		return &process.slots[*(const uint32_t *)(thread_pointer() +
							  process.injection->id_offset) %
				      HOOK_SLOT_COUNT];
	if (last || LOAD(process.slots_taken) >= HOOK_SLOT_COUNT)
		return last;
	uint32_t index = FETCH_ADD(process.slots_taken, 1);

	return index < HOOK_SLOT_COUNT ? &process.slots[index] : NULL;
}

static void make_tally(struct sampler *sampler)
{
	size_t targets = process.plan.targets + 1;

	sampler->paces = sampler->paces ?: take_own(targets * sizeof(struct pace));
	/* New rows have their first calls timed, whatever the last owner's pace was. */
	if (sampler->paces)
		__builtin_memset(sampler->paces, 0, targets * sizeof(struct pace));
	sampler->tally_ref = sampler->paces ? take_shared(tally_word_at(targets)) : 0;
	sampler->tally = sampler->tally_ref ? shared(sampler->tally_ref) : NULL;
	sampler->seen = sampler->limit = 0;
	if (!sampler->tally)
		return;
	do
		sampler->tally->previous = LOAD(process.results->last_tally);
	while (!SWAP_IF(process.results->last_tally, sampler->tally->previous, sampler->tally_ref));
}

void tally_detach(struct thread *thread)
{
	struct sampler *sampler = &thread->sampler;

	if (thread->process != local.process)
		sampler->slot = NULL;
	if (sampler->slot)
		SWAP_IF(*sampler->slot, sampler->tally, NULL);
}

void tally_attach(struct thread *thread, bool keeps_rows)
{
	struct sampler *sampler = &thread->sampler;

	if (process.plan.recorder)
		sampler->tally = recorder_attach(thread);
	else if (!keeps_rows || !sampler->tally)
		make_tally(sampler);
	sampler->random = read_ticks() ^ (uintptr_t)thread;
	sampler->cpu_time = sampler->timed = sampler->lowest_parked = 0;
	sampler->has_fibers = false;
	sampler->patience = FIRST_PATIENCE;
	if (!sampler->tally || !process.plan.tallies)
		return;
	sampler->tally->pointer = thread_pointer();
	sampler->tally->tid = thread->owner->tid;
	if (!(sampler->slot = find_slot(sampler->slot)))
		return;
	occupy(sampler->slot, sampler->tally);
	local.slot = sampler->slot;
}

/* A signal handler can count meanwhile. */
void tally_allow(struct thread *thread, uint32_t target, int calls)
{
	__u64 *word = &thread->sampler.tally->words[target], was, now;

	do {
		was = LOAD(*word);
		now = ((was >> 16) + calls) << 16 | (uint16_t)(was + calls);
#ifdef __x86_64__
		/* With no lock prefix, as no other thread writes to it. */
		__u64 seen = was;

		__asm__ volatile("cmpxchg %2, %1" : "+a"(seen), "+m"(*word) : "r"(now) : "cc");
		if (seen == was)
			return;
#else
		if (SWAP_IF(*word, was, now))
			return;
#endif
	} while (true);
}

void tally_settle(struct thread *thread)
{
	struct sampler *sampler = &thread->sampler;

	if (!sampler->tally)
		return;
	uint64_t calls = LOAD(sampler->tally->calls) - sampler->seen;

	sampler->seen += calls;
	sampler->counted += calls;
	for (uint32_t v = 0; v < process.plan.values; v++)
		thread->spent[v] += (int64_t)(calls * thread->owner->tally_cost[v] + 8) / 16;
	if (RARELY(LOAD(sampler->tally->limit) != sampler->limit)) {
		uint64_t start = read_ticks();

		sampling_sweep(thread, start);
		discount_since(thread, start);
	}
}

/*
 * A parked call may be asleep on another fiber, and its exit has to be seen. Most have been
 * unwound, so that is waited for only a while, unless the thread has shown that it has fibers.
 */
static uint64_t lowest_position(struct thread *thread, const struct frame *top)
{
	struct sampler *sampler = &thread->sampler;

	if (RARELY(sampler->lowest_parked) && !sampler->has_fibers && --sampler->patience < 0)
		thread_forget_parked(thread);
	return sampler->lowest_parked && sampler->lowest_parked < top->position
		       ? sampler->lowest_parked
		       : top->position;
}

/* Passes need not nest, so an exit can be that of any of the top ones, or of the call below them.
 */
static bool may_end_timed(const struct thread *thread)
{
	for (uint32_t depth = thread->depth;; depth--) {
		const struct frame *frame = frame_at(thread, depth, process.plan.values);

		if (frame->row || frame->links || frame->ends_pass || !frame->is_pass)
			return frame->row || frame->links || frame->ends_pass;
	}
}

void tally_watch(struct thread *thread)
{
	struct sampler *sampler = &thread->sampler;
	const struct frame *top = frame_at(thread, thread->depth, process.plan.values);
	uint64_t position = lowest_position(thread, top);
	uint64_t limit = position > NO_LIMIT	       ? NO_LIMIT
			 : position > HOOK_TALLY_DEPTH ? position - HOOK_TALLY_DEPTH
						       : 1;

	sampler->exit_is_timed = may_end_timed(thread);
	local.negated_limit = -(int64_t)limit;
	if (!sampler->tally)
		return;
	if (process.plan.recorder)
		sampler->tally->recording = recorder_is_on(thread);
	sampler->tally->limit = sampler->limit = limit;
	sampler->tally->negated_limit = -(int64_t)limit;
}
