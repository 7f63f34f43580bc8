/* Keeps a thread's ring of events: starts it, makes room in it, and hands it over. */
#include "runtime/hooks/recorder.h"

#include "runtime/hooks/calls.h"

enum {
	SMALLEST_PAGE = 4096
};

struct recorder {
	struct hook_tally *tally;
	bool on;
	uint64_t root_position;
	uint64_t paired, begun, touched; /* blocks */
	uint64_t gated;			 /* events that the runtime has written */
	int64_t paused, pauses[BLOCKS];	 /* ticks for making room: in all, and before each block */
	struct pairing pairing;
};

static struct hook_event *event_at(const struct recorder *recorder, uint64_t index)
{
	return (struct hook_event *)((char *)recorder->tally + HOOK_EVENTS_AT) +
	       index % HOOK_EVENTS;
}

static uint64_t written(const struct recorder *recorder)
{
	return recorder->tally->written / sizeof(struct hook_event);
}

/* Or a page fault would be in the time of some call. */
static void touch_ahead(struct recorder *recorder)
{
	for (; recorder->touched <= recorder->begun && recorder->touched < BLOCKS;
	     recorder->touched++)
		for (size_t at = 0; at < BLOCK_EVENTS;
		     at += SMALLEST_PAGE / sizeof(struct hook_event))
			STORE(event_at(recorder, (recorder->touched + 1) * BLOCK_EVENTS - 1 - at)
				      ->ticks,
			      0);
}

struct hook_tally *recorder_attach(struct thread *thread)
{
	struct hook_tally *tally =
		thread->recorder
			? thread->recorder->tally
			: take_own(HOOK_EVENTS_AT + HOOK_EVENTS * sizeof(struct hook_event));

	if (!tally || !(thread->recorder = thread->recorder ?: take_own(sizeof(struct recorder))))
		return NULL;
	thread->recorder->tally = tally;
	thread->recorder->begun = 1;
	touch_ahead(thread->recorder);
	recorder_stop(thread);
	return tally;
}

static uint32_t stack_of(const struct hit *hit)
{
	return (uintptr_t)(hit + 1) - HOOK_TALLY_DEPTH;
}

void recorder_start(struct thread *thread, const struct hit *hit, const struct frame *root)
{
	struct recorder *recorder = thread->recorder;
	struct pairing *pairing = &recorder->pairing;

	recorder->on = true;
	recorder->tally->written = recorder->paired = recorder->gated = 0;
	recorder->paused = recorder->pauses[0] = 0;
	recorder->begun = 1;
	recorder->root_position = root ? root->position : UINT64_MAX;
	if (!root)
		return;
	pairing->root_stack = stack_of(hit);
	pairing->last = read_ticks();
	pairing->spent = 0;
	pairing->count = 1;
	pairing->open[0] = (struct recorded_call){ .start = pairing->last,
						   .function = root->function,
						   .target = root->target,
						   .part = place_of(hit).site->flags & SITE_PART,
						   .hidden = true };
}

void recorder_stop(struct thread *thread)
{
	thread->recorder->tally->recording = thread->recorder->on = false;
}

bool recorder_is_on(const struct thread *thread)
{
	return thread->recorder && thread->recorder->on;
}

int64_t *recorder_costs(struct thread *thread)
{
	return thread->recorder->pairing.costs;
}

uint64_t recorder_latest(const struct thread *thread)
{
	const struct recorder *recorder = thread->recorder;
	uint64_t count = written(recorder);

	/* The hit that shows the root to be gone can have left one. */
	count -= count && event_at(recorder, count - 1)->stack == recorder->pairing.root_stack;
	return count ? event_at(recorder, count - 1)->ticks : 0;
}

int64_t recorder_spent(const struct thread *thread)
{
	const struct recorder *recorder = thread->recorder;
	const int64_t *costs = recorder->pairing.costs;

	return recorder->paused + ((int64_t)(written(recorder) - recorder->gated) * costs[false] +
				   (int64_t)recorder->gated * costs[true]) /
					  16;
}

static void pair_block(struct thread *thread, struct recorder *recorder, bool skims)
{
	uint64_t first = recorder->paired * BLOCK_EVENTS, left = written(recorder) - first;
	const struct hook_event *from = event_at(recorder, first);

	recorder->pairing.spent += 16 * recorder->pauses[recorder->paired++ % BLOCKS];
	recorder->pairing.skims = skims;
	(skims ? pair_long : pair_all)(thread, &recorder->pairing, from,
				       from + (left < BLOCK_EVENTS ? left : BLOCK_EVENTS));
}

/*
 * It stays a block ahead, and leaves the last block alone, as a signal handler can come while a
 * trampoline is in the middle of an event.
 */
static __attribute__((noinline)) void begin_block(struct thread *thread, struct recorder *recorder)
{
	uint64_t start = read_ticks(), block = recorder->begun++;
	bool holds = process.plan.holds_inner;

	if (recorder->begun - recorder->paired >= (holds ? BLOCKS : 3))
		pair_block(thread, recorder, holds);
	touch_ahead(recorder);
	recorder->paused += recorder->pauses[block % BLOCKS] = (int64_t)(read_ticks() - start);
}

INLINE void make_room(struct thread *thread, struct recorder *recorder)
{
	while (RARELY(written(recorder) / BLOCK_EVENTS >= recorder->begun))
		begin_block(thread, recorder);
}

static uint32_t kind_of_jump(struct thread *thread, const struct hook_site *site, uint64_t to)
{
	return stays_inside(site, to)		? EVENT_STAYS
	       : function_jumped_to(thread, to) ? EVENT_JUMPS
						: 0;
}

/* Not inlined, or every hit would have its room for pairing on the stack. */
__attribute__((noinline)) bool recorder_takes(struct thread *thread, const struct hit *hit,
					      uint64_t position)
{
	struct recorder *recorder = thread->recorder;
	const struct hook_site *site = place_of(hit).site;

	if (!recorder_is_on(thread) || position > recorder->root_position ||
	    (site->flags & SITE_CALIBRATION && !(site->flags & SITE_TAIL)))
		return false;
	uint32_t what = event_of_site(hit->site, site->flags) | EVENT_GATED |
			(site->indirect ? kind_of_jump(thread, site, hit->destination) : 0);

	make_room(thread, recorder);
	*event_at(recorder, written(recorder)) =
		(struct hook_event){ read_ticks_unordered(), what, stack_of(hit) };
	recorder->tally->written += sizeof(struct hook_event);
	recorder->gated++;
	make_room(thread, recorder);
	return position < recorder->root_position;
}

void recorder_hand_over(struct thread *thread)
{
	struct recorder *recorder = thread->recorder;

	while (recorder->paired * BLOCK_EVENTS < written(recorder))
		pair_block(thread, recorder, false);
	pair_none(thread, &recorder->pairing);
}
