/*
 * A thread's blocked time is kept apart until it is known whether the thread is idle. One is that
 * hardly runs beside the others, and that the program as a whole does not wait for.
 */
#include "backend/bpf/stack_samples.h"

#include <libiberty/hashtab.h>
#include <sys/param.h>

#include "support/system.h"
#include "support/text.h"

enum {
	MOST_THREADS = 1 << 14,
	IDLE_BELOW = 20,   /* one in so many of the busiest thread's milliseconds */
	AWAITED_FROM = 50, /* one in so many of the run's */
	START_AND_END = 2, /* milliseconds in which even an idle thread runs */
	SHORTEST_STALL = 3 * MILLISECOND,
};

struct block {
	sampled_frames_t frames;
	uint32_t place; /* as the BPF programs have hashed it */
	uint64_t ns;
};

struct sampled_thread {
	uint32_t tid;
	uint64_t active,
		last_active; /* in how many milliseconds it has run, and the last of those */
	uint64_t stalls;     /* ns in which no thread ran, until this one did */
	uint64_t since;	     /* when it blocked, at the last of its blocks; or 0 */
	ARRAY(struct block) blocks;
};

struct stack_samples {
	const struct plan *plan;
	struct unwinder *unwinder;
	struct frame_names *names;
	struct sampling *sampling;
	sampled_frames_t frames;
	htab_t threads;
	uint64_t busiest, began, last_seen, now;
	uint32_t last_to_run;
};

static hashval_t hash_thread(const void *thread)
{
	return ((const struct sampled_thread *)thread)->tid;
}

static int same_thread(const void *a, const void *b)
{
	return hash_thread(a) == hash_thread(b);
}

static void free_thread(void *pointer)
{
	struct sampled_thread *thread = pointer;

	EACH (block, thread->blocks)
		free(block->frames.at);
	free(thread->blocks.at);
	free(thread);
}

static struct sampling *blank_sampling(const struct plan *plan)
{
	return sampling_new(event_is_clock(plan->sampled) ? NULL : plan->sampled->name, NULL);
}

struct stack_samples *stack_samples_new(const struct plan *plan, struct unwinder *unwinder)
{
	struct stack_samples *samples = xmalloc(sizeof(*samples));

	*samples =
		(struct stack_samples){ plan, unwinder, frame_names_new(plan), blank_sampling(plan),
					.threads = htab_create(0, hash_thread, same_thread,
							       free_thread) };
	return samples;
}

void stack_samples_free(struct stack_samples *samples)
{
	if (!samples)
		return;
	htab_delete(samples->threads);
	sampling_free(samples->sampling);
	frame_names_free(samples->names);
	free(samples->frames.at);
	free(samples);
}

static void charge_block(struct sampled_thread *thread, uint64_t until)
{
	if (thread->since && until > thread->since) {
		thread->blocks.at[thread->blocks.count - 1].ns += until - thread->since;
		thread->since = until;
	}
}

static bool is_idle(const struct stack_samples *samples, const struct sampled_thread *thread)
{
	uint64_t stalls = thread->stalls;

	/* If nothing has run at all, any thread may be why. */
	if (thread->tid == (samples->last_to_run ?: thread->tid) &&
	    samples->now > samples->last_seen)
		stalls += samples->now - samples->last_seen;
	return !samples->plan->annotated.count &&
	       (thread->active <= START_AND_END ||
		thread->active * IDLE_BELOW < samples->busiest) &&
	       stalls * AWAITED_FROM < samples->now - samples->began;
}

/* annotate wants all blocks of its functions. A child that is sampled has its parent's wait. */
static bool is_wanted(const struct plan *plan, const sampled_frames_t *frames, bool idle)
{
	const struct sampled_function *wait = &frames->at[0]->function;

	EACH (frame, *frames)
		if ((*frame)->function.annotated)
			return true;
	return !plan->annotated.count && !idle &&
	       !((plan->inherit || !plan->programs->count) && wait->kernel &&
		 !strcmp(wait->name, "do_wait"));
}

static int settle_thread(void **slot, void *context)
{
	struct stack_samples *samples = context;
	struct sampled_thread *thread = *slot;
	bool idle = is_idle(samples, thread);
	uint64_t blocked = 0;

	charge_block(thread, samples->now);
	EACH (block, thread->blocks) {
		if (block->ns && is_wanted(samples->plan, &block->frames, idle))
			sampling_add(samples->sampling, BLOCKED, block->ns, &block->frames);
		blocked += block->ns;
		block->ns = 0;
	}
	samples->sampling->idle_threads += idle && blocked * 2 > samples->now - samples->began;
	if (!thread->since && htab_elements(samples->threads) > MOST_THREADS / 2)
		htab_clear_slot(samples->threads, slot);
	return true;
}

static void settle(struct stack_samples *samples, uint64_t now)
{
	samples->now = MAX(now, samples->began);
	htab_traverse_noresize(samples->threads, settle_thread, samples);
}

static struct sampled_thread *see_thread(struct stack_samples *samples, uint32_t tid, uint64_t time)
{
	struct sampled_thread key = { tid };
	void **slot = htab_find_slot(samples->threads, &key, INSERT);

	samples->began = samples->began ?: time;
	samples->last_seen = samples->last_seen ?: time;
	return *slot = *slot ?: xmemdup(&key, sizeof(key), sizeof(key));
}

static struct sampled_thread *see_running(struct stack_samples *samples, uint32_t tid,
					  uint64_t time)
{
	struct sampled_thread *thread = see_thread(samples, tid, time);

	if (time > samples->last_seen + SHORTEST_STALL)
		thread->stalls += time - samples->last_seen;
	samples->last_seen = MAX(samples->last_seen, time);
	samples->last_to_run = tid;
	thread->active += time / MILLISECOND != thread->last_active;
	thread->last_active = time / MILLISECOND;
	samples->busiest = MAX(samples->busiest, thread->active);
	return thread;
}

/* A thread that blocks very often sends a stack only now and then. The others are taken for it. */
static struct block *find_block(struct sampled_thread *thread, const struct place_record *record,
				const sampled_frames_t *frames)
{
	for (size_t i = thread->blocks.count; i--;) {
		struct block *block = &thread->blocks.at[i];

		if (!record->has_stack ? block->place == record->place
				       : block->frames.count == frames->count &&
						 !memcmp(block->frames.at, frames->at,
							 frames->count * sizeof(void *)))
			return block;
	}
	size_t size = frames->count * sizeof(void *);

	return APPEND(thread->blocks,
		      { { xmemdup(frames->at, size, size), frames->count }, record->place });
}

/* The scheduler's own frames are the same for every block. Those above them tell what it is for. */
static void drop_scheduler(sampled_frames_t *frames)
{
	static const char *const names[] = { "*schedule", "*schedule_*", "context_switch",
					     "trace_sched_switch", NULL };
	size_t first = 0;

	while (first + 1 < frames->count && frames->at[first]->function.kernel &&
	       is_listed(frames->at[first]->function.name, names))
		first++;
	frames->count -= first;
	memmove(frames->at, frames->at + first, frames->count * sizeof(void *));
}

static void begin_block(struct sampled_thread *thread, const struct place_record *record,
			sampled_frames_t *frames)
{
	drop_scheduler(frames);
	struct block *block = find_block(thread, record, frames), found = *block;
	struct block *last = &thread->blocks.at[thread->blocks.count - 1];

	memmove(block, block + 1, (last - block) * sizeof(*block));
	*last = found;
	thread->since = record->time;
}

static void name_frames(struct stack_samples *samples, const struct place_record *record)
{
	frame_names_of(samples->names,
		       record->has_stack
			       ? unwind(samples->unwinder, (pid_t)record->pid, &record->stack)
			       : &(struct unwound){},
		       &samples->frames);
}

void stack_samples_add(struct stack_samples *samples, const struct place_record *record)
{
	name_frames(samples, record);
	if (record->type == RECORD_SAMPLE)
		sampling_add(samples->sampling, RUNNING, record->amount, &samples->frames);
	if (!samples->plan->blocks)
		return;
	if (htab_elements(samples->threads) > 2 * MOST_THREADS)
		settle(samples, record->time);
	struct sampled_thread *thread = see_running(samples, record->tid, record->time);

	if (record->type == RECORD_BLOCK)
		begin_block(thread, record, &samples->frames);
}

void stack_samples_add_blocked(struct stack_samples *samples, const struct place_record *record)
{
	name_frames(samples, record);
	begin_block(see_thread(samples, record->tid, record->time), record, &samples->frames);
}

void stack_samples_resume(struct stack_samples *samples, const struct resume_record *record)
{
	uint64_t woken = record->time + record->delays.blocked;
	struct sampled_thread *thread = see_running(samples, record->tid, woken);

	charge_block(thread, woken);
	thread->since = 0;
}

struct sampling *stack_samples_take(struct stack_samples *samples, uint64_t now)
{
	struct sampling *taken = samples->sampling;

	settle(samples, now);
	samples->sampling = blank_sampling(samples->plan);
	return taken;
}
