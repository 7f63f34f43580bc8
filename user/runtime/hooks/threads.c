/* A thread's state. Nothing tells when a thread ends, so a new one looks for a dead one's. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

#include "runtime/hooks/internal.h"

enum {
	FIRST_CAPACITY = 64,
	GROWTH = 8,
	LOOKS = 8,
	PARKED_BITS = 12,
	PARKED_WAYS = 4
};

static size_t target_count(void)
{
	return process.plan.targets + 1 + (process.plan.patterns ? HOOK_REGIONS : 0);
}

/* A forked child has none of its parent's threads. */
static bool has_ended(uint64_t claim, long pid)
{
	return claim >> 32 != local.process ||
	       (pid && (uint32_t)claim && SYS(tgkill, pid, (uint32_t)claim) == -ESRCH);
}

bool thread_has_ended(uint32_t tid)
{
	return !process.sealed && has_ended((uint64_t)local.process << 32 | tid, SYS(getpid));
}

static struct thread *take_over(uint64_t claim, long pid)
{
	for (uint32_t look = 0; look < LOOKS && LOAD(process.last_thread); look++) {
		struct thread *thread = LOAD(process.next_to_look_at) ?: LOAD(process.last_thread);
		uint64_t was = LOAD(thread->claim);

		STORE(process.next_to_look_at, thread->previous);
		if (has_ended(was, pid) && SWAP_IF(thread->claim, was, claim))
			return thread;
	}
	return NULL;
}

static struct thread *make(uint64_t claim)
{
	char *frames = take_own(FIRST_CAPACITY * frame_size(process.plan.values));
	struct thread *thread =
		frames ? take_own(sizeof(*thread) + target_count() * sizeof(hook_ref)) : NULL;

	if (!thread)
		return NULL;
	thread->claim = claim;
	thread->frames = frames;
	thread->capacity = FIRST_CAPACITY;
	do
		thread->previous = LOAD(process.last_thread);
	while (!SWAP_IF(process.last_thread, thread->previous, thread));
	return thread;
}

void thread_forget_parked(struct thread *thread)
{
	size_t size = frame_size(process.plan.values);

	for (uint32_t i = 0; thread->parked && i < 1 << PARKED_BITS; i++)
		((struct frame *)(thread->parked + i * size))->position = 0;
	thread->sampler.lowest_parked = 0;
}

/* The calls that the last owner left open never returned. */
static void clear_stack(struct thread *thread)
{
	for (; thread->depth; thread->depth--) {
		const struct frame *frame = frame_at(thread, thread->depth, process.plan.values);

		if (frame->row && !frame->revived)
			frame->row->unmeasured[REASON_UNWOUND]++;
	}
	*frame_at(thread, 0, process.plan.values) = (struct frame){ .position = UINT64_MAX };
	thread->unpushed = thread->inner.open = 0;
	thread_forget_parked(thread);
}

/* It is new, or its rows are those of the parent. */
static bool join_results(struct thread *thread)
{
	if (!(thread->owner_ref = take_shared(sizeof(struct hook_owner))))
		return false;
	thread->owner = shared(thread->owner_ref);
	thread->depth = thread->identity = 0;
	thread->process = local.process;
	return true;
}

static void open_counters(struct thread *thread)
{
	const struct hook_plan *plan = &process.plan;

	thread->counters.intruding = true;
	thread->counters.held = &process.descriptors;
	thread->counters.left_out = plan->off_in_set[thread->turn.set % MAX_VALUES];
	counters_open(&thread->counters, plan->events, plan->values, &plan->kinds,
		      process.run_counters->errors);
}

static bool move_in(struct thread *thread, uint32_t pid, uint32_t tid)
{
	const struct hook_plan *plan = &process.plan;
	bool own = thread->process == local.process;

	if (!process.sealed)
		counters_close(&thread->counters, own, true);
	thread->counters.count = 0;
	tally_detach(thread);
	if (!own && !join_results(thread))
		return false;
	thread->owner->pid = pid;
	thread->owner->tid = tid;
	clear_stack(thread);
	bool keeps_rows =
		thread->identity && !plan->by_thread && !plan->by_process && !plan->by_caller;

	if (is_watching())
		tally_attach(thread, keeps_rows);
	if (!keeps_rows) {
		thread->identity = FETCH_ADD(process.serial, 1) + 1;
		__builtin_memset(thread->recent, 0, target_count() * sizeof(hook_ref));
		__builtin_memset(thread->labelled, 0, sizeof(thread->labelled));
	}
	thread->until_calibration = thread->period = 0;
	thread->valid = 1;
	__builtin_memset(thread->destinations, 0, sizeof(thread->destinations));
	copy_text(thread->comm, "?", COMM_SIZE);
	if (process.sealed)
		return true;
	SYS(prctl, PR_GET_NAME, (long)thread->comm);
	/* So that short threads do not all count the first set. */
	thread->turn = (typeof(thread->turn)){
		.began = read_ticks(),
		.set = plan->sets > 1 ? FETCH_ADD(process.run_counters->threads, 1) % plan->sets : 0
	};
	open_counters(thread);
	return true;
}

/* Open calls would lose their counts, so it waits for none to be, up to a second turn's length. */
void thread_count_turn(struct thread *thread)
{
	uint64_t in_turn = ++thread->turn.calls - thread->turn.calls_before;
	uint64_t ns =
		(unsigned __int128)(thread->now[0] - thread->turn.began) * process.plan.tick >> 32;
	uint64_t in_all = process.plan.longest_turn && ns > process.plan.longest_turn
				  ? 0
				  : thread->turn.calls;

	if (process.sealed || !turn_is_over(in_turn, in_all))
		return;
	thread->turn.is_over = true;
	thread->until_calibration = !turn_is_over(in_turn / 2, in_all);
}

void thread_next_turn(struct thread *thread)
{
	thread->turn.is_over = false;
	if (process.sealed)
		return;
	counters_close(&thread->counters, true, true);
	thread->turn.set = (thread->turn.set + 1) % process.plan.sets;
	open_counters(thread);
	thread->turn.calls_before = thread->turn.calls;
	thread->turn.began = read_ticks();
	thread->epoch++;
	thread->period = 0;
}

static void renew(void)
{
	process_settle();
	uint32_t number = LOAD(process.unforked->number);

	/* While another thread is still getting the results, each call tries again. */
	local.process = number == SETTLING ? UINT32_MAX : number;
	local.thread = NULL;
	local.refusal = !is_followed()	     ? MEASURED
			: number == SETTLING ? REASON_MISSED
					     : REASON_NO_ROOM;
	if (number == SETTLING || !process.results)
		return;
	uint32_t pid = process.sealed ? 0 : SYS(getpid), tid = process.sealed ? 0 : SYS(gettid);
	uint64_t claim = (uint64_t)number << 32 | tid;

	if (!thread_is_welcome(tid))
		return;
	struct thread *thread = take_over(claim, pid) ?: make(claim);

	local.thread = thread && move_in(thread, pid, tid) ? thread : NULL;
}

#define SIGNAL_BIT(name) (1ULL << (SIG##name - 1))

/* Block signals: a handler that jumped out of this would leave the thread's state half made. */
static void renew_undisturbed(bool calibrates)
{
	uint64_t held = ~(SIGNAL_BIT(SEGV) | SIGNAL_BIT(BUS) | SIGNAL_BIT(SYS) | SIGNAL_BIT(TRAP)),
		 before = 0;
	bool holds = !process.sealed &&
		     !SYS(rt_sigprocmask, SIG_BLOCK, (long)&held, (long)&before, sizeof(held));

	renew();
	if (local.thread && calibrates)
		calibrate(local.thread);
	if (holds)
		SYS(rt_sigprocmask, SIG_SETMASK, (long)&before, 0, sizeof(before));
}

void thread_renew(void)
{
	renew_undisturbed(true);
}

void thread_prepare(void)
{
	if (local.process != process.unforked->number && !local.busy)
		renew_undisturbed(false);
}

bool thread_deepen(struct thread *thread)
{
	uint64_t start = read_ticks();
	size_t size = thread->capacity * frame_size(process.plan.values);
	char *frames = thread->capacity < HOOK_DEPTH ? take_own(size * GROWTH) : NULL;

	if (!frames)
		return false;
	__builtin_memcpy(frames, thread->frames, size);
	thread->frames = frames;
	thread->capacity *= GROWTH;
	discount_since(thread, start);
	return true;
}

static struct frame *parking_place(const struct thread *thread, uint64_t key, uint32_t way)
{
	uint32_t index = (spread_bits(key, PARKED_BITS) + way) % (1 << PARKED_BITS);

	return (struct frame *)(thread->parked + index * frame_size(process.plan.values));
}

struct frame *thread_parked(const struct thread *thread, uint64_t position, uint32_t function)
{
	for (uint32_t way = 0; way < PARKED_WAYS; way++) {
		struct frame *frame = parking_place(thread, position + function, way);

		if (frame->position == position && frame->function == function)
			return frame;
	}
	return NULL;
}

/* A call that is evicted from the table, or does not fit, stays counted as unwound. */
void thread_park(struct thread *thread, const struct frame *frame)
{
	size_t size = frame_size(process.plan.values);
	struct sampler *sampler = &thread->sampler;

	if ((process.plan.tallies && !sampler->has_fibers && sampler->patience <= 0) ||
	    (!thread->parked && !(thread->parked = take_own(size << PARKED_BITS))))
		return;
	if (process.plan.tallies && frame->position - 1 < sampler->lowest_parked - 1)
		sampler->lowest_parked = frame->position;
	struct frame *place = thread_parked(thread, frame->position, frame->function);

	for (uint32_t way = 0; !place; way++) {
		struct frame *other = parking_place(thread, frame->position + frame->function, way);

		place = !other->position || way == PARKED_WAYS - 1 ? other : NULL;
	}
	__builtin_memcpy(place, frame, size);
}
