/* A thread's state. Nothing tells when a thread ends, so a new one looks for a dead one's. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "runtime/hooks/internal.h"

enum {
	FIRST_ROOM = 64,
	GROWTH = 8,
	LOOKS = 8,
	PARKED_BITS = 12,
	PARKED_WAYS = 4
};

static size_t target_count(void)
{
	return process.plan.targets + 1 + (process.plan.patterns ? HOOK_REGIONS : 0);
}

static uint64_t pid_namespace(void)
{
	struct stat status = {};

	SYS(newfstatat, AT_FDCWD, (long)"/proc/self/ns/pid", (long)&status);
	return status.st_ino;
}

static bool has_ended(const struct thread *thread, uint64_t ids, const struct hook_owner *me)
{
	long pid = (long)(ids >> 32), tid = (uint32_t)ids;

	if (!ids || !me->namespace || thread->owner.namespace != me->namespace)
		return false;
	/* Only its own process can close its counters. */
	if (thread->counters.count && thread->process != local.process && SYS(kill, pid) != -ESRCH)
		return false;
	return SYS(tgkill, pid, tid) == -ESRCH;
}

static struct thread *take_over(const struct hook_owner *me)
{
	struct hooks *hooks = process.hooks;
	uint32_t count = LOAD(hooks->thread_count);

	for (uint32_t look = 0; me->ids && look < LOOKS && look < count; look++) {
		hook_ref ref = LOAD(
			hooks->threads[FETCH_ADD(hooks->thread_cursor, 1) % count % HOOK_THREADS]);
		struct thread *thread = shared(ref);
		uint64_t ids = ref ? LOAD(thread->owner.ids) : 0;

		if (has_ended(thread, ids, me) && SWAP_IF(thread->owner.ids, ids, me->ids))
			return thread;
	}
	return NULL;
}

static struct thread *make(const struct hook_owner *me)
{
	struct hooks *hooks = process.hooks;
	hook_ref frames = hooks_take(hooks, FIRST_ROOM * frame_size(process.plan.values)),
		 self = hooks_take(hooks,
				   sizeof(struct thread) + target_count() * sizeof(hook_ref));
	struct thread *thread = shared(self);

	if (!frames || !self)
		return NULL;
	thread->owner = *me;
	thread->self = self;
	thread->frames_ref = frames;
	thread->room = FIRST_ROOM;
	STORE(hooks->threads[FETCH_ADD(hooks->thread_count, 1) % HOOK_THREADS], self);
	return thread;
}

/* The calls that the last owner left open never returned. */
static void clear_stack(struct thread *thread)
{
	thread->frames = shared(thread->frames_ref);
	for (; thread->depth; thread->depth--) {
		const struct frame *frame = frame_at(thread, thread->depth, process.plan.values);

		if (frame->row && !frame->revived)
			((struct hook_row *)shared(frame->around))->unmeasured[REASON_UNWOUND]++;
	}
	*frame_at(thread, 0, process.plan.values) = (struct frame){ .position = UINT64_MAX };
	for (uint32_t i = 0; thread->parked && i < 1 << PARKED_BITS; i++)
		((struct frame *)((char *)shared(thread->parked) +
				  i * frame_size(process.plan.values)))
			->position = 0;
}

static void move_in(struct thread *thread)
{
	const struct hook_plan *plan = &process.plan;

	clear_stack(thread);
	if (!thread->identity || plan->by_thread || plan->by_process || plan->by_caller) {
		thread->identity = FETCH_ADD(process.hooks->serial, 1) + 1;
		__builtin_memset(thread->recent, 0, target_count() * sizeof(hook_ref));
		__builtin_memset(thread->labelled, 0, sizeof(thread->labelled));
	}
	if (thread->process == local.process)
		counters_close(&thread->counters, true, !process.sealed);
	thread->process = local.process;
	thread->counters.count = 0;
	thread->until_calibration = thread->period = 0;
	thread->valid = 1;
	__builtin_memset(thread->destinations, 0, sizeof(thread->destinations));
	copy_text(thread->comm, "?", COMM_SIZE);
	if (process.sealed)
		return;
	SYS(prctl, PR_GET_NAME, (long)thread->comm);
	thread->counters.intruding = true;
	counters_open(&thread->counters, plan->events, plan->values, &plan->kinds,
		      process.hooks->errors);
}

static void renew(void)
{
	struct hook_owner me = {};
	bool first = SWAP_IF(*process.number, 0, FETCH_ADD(process.hooks->serial, 1) + 1);

	local.process = *process.number;
	local.thread = NULL;
	if (!process.sealed) {
		me.ids = (uint64_t)SYS(getpid) << 32 | SYS(gettid);
		me.namespace = pid_namespace();
	}
	if (process.plan.only_pid && local.process != process.first_number) {
		local.refusal = MEASURED;
		FETCH_ADD(process.hooks->unfollowed, first && !process.clockless);
	} else if (process.clockless) {
		local.refusal = REASON_MISSED;
	} else if (thread_is_welcome((uint32_t)me.ids)) {
		struct thread *thread = take_over(&me) ?: make(&me);

		if (thread)
			move_in(thread);
		local.refusal = REASON_NO_ROOM;
		local.thread = thread;
	}
}

#define SIGNAL_BIT(name) (1ULL << (SIG##name - 1))

/* It takes long, and a handler that jumped out of it would leave the thread half made. */
void thread_renew(void)
{
	uint64_t held = ~(SIGNAL_BIT(SEGV) | SIGNAL_BIT(BUS) | SIGNAL_BIT(SYS) | SIGNAL_BIT(TRAP)),
		 before = 0;
	bool holds = !process.sealed &&
		     !SYS(rt_sigprocmask, SIG_BLOCK, (long)&held, (long)&before, sizeof(held));

	renew();
	if (local.thread)
		calibrate(local.thread);
	if (holds)
		SYS(rt_sigprocmask, SIG_SETMASK, (long)&before, 0, sizeof(before));
}

bool thread_deepen(struct thread *thread)
{
	uint64_t start = read_ticks();
	size_t size = thread->room * frame_size(process.plan.values);
	hook_ref frames = thread->room < HOOK_DEPTH ? hooks_take(process.hooks, size * GROWTH) : 0;

	if (!frames)
		return false;
	__builtin_memcpy(shared(frames), thread->frames, size);
	thread->frames = shared(thread->frames_ref = frames);
	thread->room *= GROWTH;
	discount_since(thread, start);
	return true;
}

static struct frame *parking_place(const struct thread *thread, uint64_t key, uint32_t way)
{
	uint32_t index = (spread_bits(key, PARKED_BITS) + way) % (1 << PARKED_BITS);

	return (struct frame *)((char *)shared(thread->parked) +
				index * frame_size(process.plan.values));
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

/* A call that loses its place, or finds none, stays among the unwound. */
void thread_park(struct thread *thread, const struct frame *frame)
{
	size_t size = frame_size(process.plan.values);

	if (!thread->parked && !(thread->parked = hooks_take(process.hooks, size << PARKED_BITS)))
		return;
	struct frame *place = thread_parked(thread, frame->position, frame->function);

	for (uint32_t way = 0; !place; way++) {
		struct frame *other = parking_place(thread, frame->position + frame->function, way);

		place = !other->position || way == PARKED_WAYS - 1 ? other : NULL;
	}
	__builtin_memcpy(place, frame, size);
}
