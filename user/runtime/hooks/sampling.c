/*
 * Chooses the calls that a budget times. Each target of a thread gets one about every `spacing`, so
 * a rare one has all of its calls timed. The gaps between them are random, so that no period of the
 * program can hide, and a timed call stands for those of the gap before it.
 */
#include <time.h>

#include "runtime/hooks/internal.h"

enum {
	MEMORY = 16,	      /* timed calls, that the sums of a pace are about of */
	WIDEST_GAP = 1 << 14, /* on average, so that any fits into a tally's word */
	FIRST_TIME_BITS = 48, /* a pace begins so slow that some 300 calls are timed */
	SLOW_SHARE = 2,	      /* a function is slow if timing it takes 1/2 of the budget at most */
	SLOW_SPACINGS = 256,  /* unless so many are that even they overdraw it */
	FIRST_SPACING = 32,   /* in timed calls that the budget pays for */
	FEWEST_REVIEWED = 32,
	MOST_REVIEWED = 512,
	MILLIONTHS = 1000000,
	/* In ns. */
	BETWEEN_REVIEWS = 2000000,
	WIDEST_SPACING = 10000000,
	STALE = 50000000,
};

static uint64_t in_ns(uint64_t ticks)
{
	return ticks_to_ns(ticks, process.plan.tick);
}

static uint64_t at_most(uint64_t value, uint64_t most)
{
	return value < most ? value : most;
}

/* In a real program the hooks' code is colder than in a loop of its own. */
static uint64_t when_cold(uint64_t cost)
{
	return cost * 5 / 2;
}

/* The ticks that earn one timed call. */
static uint64_t price(const struct thread *thread)
{
	return when_cold(thread->owner->cost) * MILLIONTHS / process.plan.budget;
}

bool sampling_is_due(const struct thread *thread, const struct hook_site *site)
{
	const struct hook_tally *tally = thread->sampler.tally;

	if (site->flags & (SITE_CALIBRATION | SITE_ENDS))
		return !(site->flags & (SITE_UNTIMED | SITE_ENDS));
	return !tally || !tally_left(LOAD(tally->words[site->target]));
}

/* Evenly, from half of the mean to one and a half. */
static uint32_t draw_gap(struct sampler *sampler, uint32_t mean)
{
	sampler->random = sampler->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return mean - mean / 2 + (uint32_t)((sampler->random >> 32) * (mean / 2 * 2 + 1) >> 32);
}

uint32_t sampling_draw(struct thread *thread, const struct hook_site *site, struct hook_row *row,
		       bool may_time)
{
	struct sampler *sampler = &thread->sampler;
	bool is_due = sampling_is_due(thread, site);

	if (!is_due || !may_time) {
		if (!is_due && !(site->flags & SITE_CALIBRATION))
			tally_allow(thread, site->target, -1);
		row->not_timed++;
		sampler->counted++;
		return 0;
	}
	if (!sampler->tally || site->flags & SITE_CALIBRATION)
		return 1;
	struct pace *pace = &sampler->paces[site->target];
	uint32_t weight = pace->gap ?: 1;

	if (RARELY(!row->tally && !(site->flags & SITE_GATED)))
		STORE(row->tally, sampler->tally_ref);
	pace->gap = draw_gap(sampler, pace->mean_gap ?: 1);
	if (pace->gap > 1)
		tally_allow(thread, site->target, pace->gap - 1);
	return weight;
}

/* The calls that such a gap has had stay counted, but no timed one stands for them. */
void sampling_sweep(struct thread *thread, uint64_t now)
{
	struct sampler *sampler = &thread->sampler;

	if (in_ns(now - sampler->swept_at) < STALE)
		return;
	sampler->swept_at = now;
	if (sampler->patience < FIRST_PATIENCE)
		sampler->patience += FIRST_PATIENCE / 16;
	for (uint32_t target = 0; target < process.plan.targets; target++) {
		struct pace *pace = &sampler->paces[target];
		int left = tally_left(LOAD(sampler->tally->words[target]));

		if (!left || in_ns(now - pace->last) < STALE)
			continue;
		tally_allow(thread, target, -left);
		pace->gap = pace->mean_gap = 1;
		pace->calls = 0;
	}
}

/* In ns. By the wall clock, threads that wait for a CPU would each spend the whole budget. */
static uint64_t cpu_time(uint64_t now)
{
	struct timespec time = {};

	if (process.sealed || SYS(clock_gettime, CLOCK_THREAD_CPUTIME_ID, (long)&time))
		return in_ns(now);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* Moves the spacing toward that at which timing takes the budget. */
static void review(struct thread *thread, uint64_t now)
{
	struct sampler *sampler = &thread->sampler;
	uint64_t start = read_ticks(), cpu = cpu_time(now), passed = cpu - sampler->cpu_time;
	uint64_t owed = in_ns(sampler->timed * price(thread)),
		 spent = owed * process.plan.budget / MILLIONTHS;
	uint64_t each =
		(process.plan.tallies ? thread->owner->tally_cost : thread->owner->gated_cost)[0];
	uint64_t counting = in_ns((uint32_t)(sampler->counted - sampler->reviewed_count) *
				  when_cold(each) / 16);

	/* The budget is a share of the program's own time. */
	passed -= at_most(counting, passed / 2);
	uint64_t sixteenths = passed > spent ? at_most(16 * owed / (passed - spent), 32) : 32;
	uint64_t spacing = sampler->spacing * (sixteenths < 2 ? 2 : sixteenths) / 16;

	if (sampler->cpu_time && spacing > thread->owner->cost && in_ns(spacing) < WIDEST_SPACING)
		sampler->spacing = spacing;
	sampler->cpu_time = cpu;
	sampler->reviewed_at = now;
	sampler->reviewed_count = sampler->counted;
	sampler->timed = 0;
	sampling_sweep(thread, now);
	thread->late += process.careful ? 0 : (int64_t)(read_ticks() - start);
}

void sampling_learn(struct thread *thread, const struct frame *frame)
{
	struct sampler *sampler = &thread->sampler;
	uint64_t now = thread->now[0], earns = price(thread);

	frame->row->counted_inside += (uint64_t)frame->weight * (sampler->counted - frame->counted);
	if (!sampler->tally)
		return;
	struct pace *pace = &sampler->paces[frame->target];

	sampler->spacing = sampler->spacing ?: FIRST_SPACING * earns;
	pace->time +=
		(pace->last ? now - pace->last : 1ULL << FIRST_TIME_BITS) - pace->time / MEMORY;
	pace->duration += now - frame->values[0].start - pace->duration / MEMORY;
	pace->calls += frame->weight * MEMORY - pace->calls / MEMORY;
	pace->last = now;
	bool slow = pace->duration / MEMORY > SLOW_SHARE * earns &&
		    pace->duration / MEMORY > sampler->spacing / SLOW_SPACINGS;

	pace->mean_gap =
		slow ? 1
		     : at_most((2 * pace->calls * sampler->spacing / (MEMORY * pace->time + 1) +
				1) / 2,
			       WIDEST_GAP);
	if (RARELY(++sampler->timed >= MOST_REVIEWED ||
		   (sampler->timed >= FEWEST_REVIEWED &&
		    in_ns(now - sampler->reviewed_at) > BETWEEN_REVIEWS)))
		review(thread, now);
}

static struct hook_untimed *untimed_of(struct thread *thread, struct hook_row *row, uint32_t v)
{
	if (RARELY(!row->untimed)) {
		uint64_t start = read_ticks();

		STORE(row->untimed, take_shared(process.plan.values * sizeof(struct hook_untimed)));
		thread->late += process.careful ? 0 : (int64_t)(read_ticks() - start);
	}
	return row->untimed ? (struct hook_untimed *)shared(row->untimed) + v : NULL;
}

void sampling_add(struct thread *thread, const struct frame *frame, uint32_t v,
		  struct sample sample)
{
	struct hook_untimed *untimed = untimed_of(thread, frame->row, v);
	uint32_t bucket = bucket_of(sample.value);
	int64_t others = frame->weight - 1;

	if (!untimed)
		return;
	struct totals *totals = &untimed->totals;
	hook_ref *chunk = &totals->chunks[bucket / OCTAVE_BUCKETS];

	if (RARELY(!*chunk) && !(*chunk = chunk_new(thread)))
		return;
	/* Horvitz and Thompson's estimate, about the recent mean. */
	__int128 off = (int64_t)(sample.value - untimed->typical / MEMORY);
	unsigned __int128 variance =
		((unsigned __int128)untimed->variance[1] << 64 | untimed->variance[0]) +
		off * off * others * frame->weight;

	untimed->variance[0] = (uint64_t)variance;
	untimed->variance[1] = variance >> 64;
	untimed->typical += (int64_t)off;
	totals->sum += others * sample.value;
	totals->floor += others * sample.floor;
	totals->nested += others * sample.nested;
	totals->probes += others * sample.probes;
	totals->max = totals->max > sample.value ? totals->max : sample.value;
	totals->inverted_min =
		totals->inverted_min > ~sample.value ? totals->inverted_min : ~sample.value;
	__u64 *count = &((struct chunk *)shared(*chunk))->counts[bucket % OCTAVE_BUCKETS];

	__atomic_store_n(count, *count + others, __ATOMIC_RELEASE);
}
