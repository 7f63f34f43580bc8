/*
 * What a hook does. With time alone it reads the clock once, and its calibrated cost is taken out
 * of the calls around it. Otherwise it reads everything before and after its work, and the
 * instructions outside those two readings never vary.
 */
#include "runtime/hooks/calls.h"

enum {
	SIGNAL_FRAME = 256 /* far less than any takes */
};

/* Returns the frame that it has opened, or NULL. */
static __attribute__((noinline)) struct frame *work(struct thread *thread, struct place place)
{
	const struct hook_site *site = place.site;
	struct frame *frame = NULL;

	if (site->service)
		frame = pass_mark(thread, place);
	else if (site->flags & SITE_ENTER)
		frame = enter(thread, place);
	else if (site->function || site->flags & SITE_SPAN)
		pass_exit(thread, place);
	if (RARELY(is_watching()))
		tally_watch(thread);
	/* Calibration would spoil the counters of open calls, so it waits for none to be. */
	if (place.values > 1 && thread->until_calibration <= 1)
		thread->until_calibration = thread->depth > 0;
	return frame;
}

/* What a hit has cost that took no reading. */
INLINE void charge_unread(struct thread *thread, uint32_t values)
{
	if (!process.plan.budget)
		thread->spent[0] += thread->idle_cost;
	for (uint32_t v = 0; RARELY(process.plan.budget) && v < values; v++)
		thread->spent[v] += (int64_t)(thread->owner->gated_cost[v] + 16) / 32;
}

/* Returns a bit for each value that it has read. Calls that are open over a gap get no counts. */
static __attribute__((noinline)) uint32_t read_counters(struct thread *thread, uint64_t *values)
{
	uint32_t kind = thread->counters.current;
	uint64_t lag = 0;
	uint32_t valid = thread->counters.count
				 ? counters_read(&thread->counters, !process.sealed, values, &lag)
				 : 0;

	thread->epoch += !valid | (lag != thread->lag);
	thread->lag = lag;
	/* Another kind of core has another floor. */
	if (RARELY(kind != thread->counters.current))
		thread->until_calibration = 0;
	return valid;
}

static __attribute__((noinline)) void handle_carefully(struct thread *thread, struct place place)
{
	uint64_t *after = thread->after;

	/* Reading counters can take long, so the clock is read nearer to the call. */
	thread->now[0] = read_ticks();
	thread->valid = 1 | (place.values > 1 ? read_counters(thread, thread->now) : 0);
	for (uint32_t v = 1; v < place.values; v++)
		thread->spent[v] += process.plan.instructions >> v & 1 ? place.site->lead : 0;
	struct frame *frame = work(thread, place);

	thread->stamp = frame ? frame->values : thread->unstamped;
	if (RARELY(process.plan.sets > 1) && frame && !local.calibrating)
		thread_count_turn(thread);
	if (place.values > 1)
		read_counters(thread, after);
	after[0] = read_ticks();
	for (uint32_t v = 0; v < place.values; v++) {
		int64_t instruction = process.plan.instructions >> v & 1;

		thread->spent[v] += (int64_t)(after[v] - thread->now[v]) + thread->floor[v];
		thread->stamp[v].start = after[v] - instruction * place.site->passed;
		thread->stamp[v].spent = thread->spent[v];
		thread->spent[v] += instruction * place.site->trail;
	}
}

static void refuse_hit(const struct hook_site *site, enum reason reason)
{
	if (local.thread && local.thread->inner.open)
		local.thread->inner.calls += site->flags & SITE_ENTER;
	else if ((site->flags & (SITE_ENTER | SITE_CALLEE | SITE_CALIBRATION | SITE_ENDS)) ==
			 SITE_ENTER &&
		 !site->service && reason != MEASURED)
		refuse_call(site->target, reason);
	if (site->service == SERVICE_REGION_BEGIN && reason != MEASURED)
		FETCH_ADD(process.run_counters->nameless, 1);
}

/* The trampolines that a thread is in cannot be unmapped, so it calibrates on those. */
static void calibrate_beside(const struct hook_site *site)
{
	if (process.plan.tallies && !(site->flags & SITE_CALIBRATION))
		local.trampolines = process.trampolines[site->object];
}

/* Returns the thread, if this hit is to be handled. It is then busy. */
INLINE struct thread *claim(struct place *place)
{
	if (RARELY(!is_counting())) {
		if (LOAD(process.hooks->head.holder) & FUTEX_OWNER_DIED)
			trampolines_close(place->site);
		return NULL;
	}
	/* Wherever a signal stack is, its calls are inside all others. */
	if (RARELY(is_on_signal_stack(place->position)))
		place->position -= local.signal_stack - 1;
	/* A signal has interrupted a hook, unless its handler has jumped out of that. */
	if (RARELY(place->position + SIGNAL_FRAME < local.busy || process.clockless)) {
		refuse_hit(place->site, is_followed() ? REASON_MISSED : MEASURED);
		return NULL;
	}
	set_busy(place->position);
	if (RARELY(local.process != process.unforked->number)) {
		calibrate_beside(place->site);
		thread_renew();
	}
	struct thread *thread = local.thread;

	if (RARELY(!thread)) {
		refuse_hit(place->site, local.refusal);
		set_busy(0);
		return NULL;
	}
	if (RARELY(process.plan.budget))
		tally_settle(thread);
	/* A signal handler's trampolines are not to write events meanwhile. */
	if (RARELY(thread->recorder))
		thread->sampler.tally->limit = 0;
	if (RARELY((thread->until_calibration -= (int)(place->site->flags & SITE_ENTER)) < 0)) {
		calibrate_beside(place->site);
		calibrate(thread);
	}
	return thread;
}

INLINE void release(struct thread *thread)
{
	if (RARELY(is_watching()))
		tally_watch(thread);
	set_busy(0);
}

uint64_t *enter_timed(const struct hit *hit)
{
	struct place place = place_of(hit);
	struct thread *thread = claim(&place);

	if (!thread)
		return NULL;
	struct frame *frame = enter(thread, place);
	uint64_t *start = frame && frame->row ? start_timing(thread, frame) : NULL;

	if (!start)
		charge_unread(thread, 1);
	release(thread);
	return start;
}

/* With no reading, `ticks` is 0. */
void leave_timed(const struct hit *hit, uint64_t ticks)
{
	struct place place = place_of(hit);
	struct thread *thread = claim(&place);

	if (!thread)
		return;
	thread->now[0] = ticks;
	place.unread = !ticks;
	pass_exit(thread, place);
	if (place.unread)
		charge_unread(thread, 1);
	thread->spent[0] += (ticks ? thread->half_cost : 0) + thread->late;
	thread->late = 0;
	release(thread);
}

void leave_sampled(const struct hit *hit)
{
	const struct thread *thread = local.thread;

	leave_timed(hit, thread && thread->sampler.exit_is_timed ? read_ticks() : 0);
}

INLINE bool needs_no_reading(const struct thread *thread, const struct hook_site *site)
{
	if (!RARELY(process.plan.budget))
		return false;
	return site->flags & SITE_ENTER ? !sampling_is_due(thread, site)
					: !(site->flags & (SITE_LEAVE | SITE_CLOSE)) ||
						  !thread->sampler.exit_is_timed;
}

void hook_hit(const struct hit *hit)
{
	struct place place = place_of(hit);

	if (RARELY(place.site->flags & SITE_SERVICE)) {
		serve(place.site->service, hit);
		return;
	}
	struct thread *thread = claim(&place);

	if (!thread)
		return;
	if (thread->recorder && recorder_takes(thread, hit, place.position)) {
		thread->sampler.tally->limit = thread->sampler.limit;
		set_busy(0);
		return;
	}
	if (process.careful) {
		place = (struct place){ hit,
					place.site,
					place.position,
					process.plan.values,
					true,
					needs_no_reading(thread, place.site) };
		if (place.unread) {
			work(thread, place);
			charge_unread(thread, place.values);
		} else {
			handle_carefully(thread, place);
		}
		set_busy(0);
		return;
	}
	/* An entry came through the gate that reads no clock, which has only just been given up. */
	if (RARELY(place.site->flags & SITE_ENTER)) {
		refuse_hit(place.site, REASON_MISSED);
	} else {
		pass_exit(thread,
			  (struct place){ hit, place.site, place.position, 1, .unread = true });
		charge_unread(thread, 1);
	}
	release(thread);
}
