/*
 * What a hook does. With time alone it reads the clock once, and its calibrated cost is taken out
 * of the calls around it. Otherwise it reads everything before and after its work, and the
 * instructions outside those two readings never vary.
 */
#include "runtime/hooks/frames.h"

enum {
	SIGNAL_FRAME = 256 /* far less than any takes */
};

INLINE bool takes_new_call(void)
{
	return is_past_skip(&process.run_counters->calls, process.plan.skip, atomic_fetch_and_add);
}

/* Whether --where lets the call count, as far as is known. */
INLINE bool is_admitted(struct thread *thread, struct place place)
{
	if (!place.site->formula)
		return true;
	given_begin(&thread->begun, place.site->formula);
	enum verdict verdict = work_out(thread, &thread->begun, PHASE_ENTRY, place.hit);

	if (verdict < LEFT_OUT)
		thread->owner->left_out[verdict]++;
	return verdict >= LEFT_OUT;
}

/* Returns the frame that it has opened, or NULL. */
INLINE struct frame *enter(struct thread *thread, struct place place)
{
	const struct hook_site *site = place.site;
	uint32_t depth = drop_passed(thread, place);
	struct frame *top = frame_at(thread, depth, place.values);
	bool linked = false;

	while (RARELY(top->position == place.position)) {
		linked = (top->jumped || top->again) && is_running_in(top, place, site->function);
		if (linked && top->again) {
			top->again = false;
			top->part |= site->flags & SITE_PART;
			return NULL;
		}
		if (linked)
			break;
		drop_frame(thread, depth, false);
		top = frame_at(thread, depth = innermost_call(thread, place), place.values);
	}
	if (RARELY(site->flags & SITE_CALLEE) &&
	    (!frame_at(thread, thread->depth, place.values)->around ||
	     (top->leaf && top->target != site->target)))
		return NULL;
	/* A function's head goes on into its .part clone. */
	bool goes_on = RARELY(site->flags & SITE_PART) && depth && top->target == site->target &&
		       !top->part;
	struct frame *frame = open_frame(thread, place, site->target,
					 !goes_on && is_admitted(thread, place) &&
						 (!place.careful ||
						  site->flags & (SITE_CALLEE | SITE_CALIBRATION) ||
						  takes_new_call()));

	if (frame) {
		frame->part = site->flags & SITE_PART;
		frame->callee = site->flags & SITE_CALLEE;
		frame->leaf = site->flags & SITE_LEAF;
	}
	if (RARELY(frame && linked)) {
		top = frame_at(thread, depth, place.values);
		top->function = FUNCTION_IN_CHAIN | top->links;
		frame->links = top->links + 1;
	}
	return frame;
}

/* Puts back a call that was given up for unwound, and turns out to have been on another fiber. */
static __attribute__((noinline)) uint32_t revive(struct thread *thread, const struct hit *hit,
						 uint64_t position, uint32_t function)
{
	struct place place = { hit, NULL, position, process.plan.values };
	struct frame *parked = thread->parked ? thread_parked(thread, position, function) : NULL;

	if (!parked || !is_running_in(parked, place, function) || !can_push(thread))
		return 0;
	struct frame *frame = frame_at(thread, ++thread->depth, place.values);

	__builtin_memcpy(frame, parked, frame_size(place.values));
	parked->position = 0;
	frame->revived = true;
	return thread->depth;
}

/* The depth of the call that an exit belongs to, or 0. */
INLINE uint32_t find_call(struct thread *thread, struct place place, uint32_t function)
{
	uint32_t depth = drop_passed(thread, place);

	if (!RARELY(!is_running_in(frame_at(thread, depth, place.values), place, function)))
		return depth;
	return revive(thread, place.hit, place.position, function);
}

/* Ends a call, and those that tail-called it. */
INLINE void leave(struct thread *thread, struct place place, uint32_t depth, bool cut_short)
{
	while (depth) {
		uint32_t links = frame_at(thread, depth, place.values)->links;

		end_frame(thread, place, depth, cut_short);
		depth = RARELY(links) ? find_call(thread, place, FUNCTION_IN_CHAIN | (links - 1))
				      : 0;
	}
}

/* The function with hooked exits that begins there, or 0. */
static uint32_t function_at(uint64_t address)
{
	for (uint32_t i = 0; i < process.plan.objects; i++) {
		const struct hook_object *object = &process.hooks->objects[i];
		const struct hook_function *functions = planned(object->functions);
		uint64_t at = address - process.bases[i];

		if (!process.bases[i] || at >= object->high - object->low)
			continue;
		for (uint32_t low = 0, high = object->function_count; low < high;) {
			uint32_t middle = (low + high) / 2;

			if (functions[middle].at == at)
				return functions[middle].id;
			*(functions[middle].at < at ? &low : &high) =
				middle + (functions[middle].at < at);
		}
	}
	return 0;
}

INLINE uint32_t function_jumped_to(struct thread *thread, uint64_t address)
{
	typeof(*thread->destinations) *known =
		&thread->destinations[spread_bits(address, DESTINATION_BITS)];

	if (RARELY(known->address != address))
		*known = (typeof(*known)){ address, function_at(address) };
	return known->function;
}

INLINE bool stays_inside(const struct hook_site *site, uint64_t destination)
{
	uint64_t at = destination - process.bases[site->object];

	return at - site->inside[0].start < site->inside[0].size ||
	       at - site->inside[1].start < site->inside[1].size;
}

INLINE void pass_exit(struct thread *thread, struct place place)
{
	const struct hook_site *site = place.site;
	uint32_t goes_to = site->goes_to;

	if (RARELY(site->indirect) && stays_inside(site, place.hit->destination))
		return;
	uint32_t depth = find_call(thread, place, site->function);
	struct frame *frame = frame_at(thread, depth, place.values);

	if (!depth)
		return;
	if (RARELY(site->indirect))
		goes_to = function_jumped_to(thread, place.hit->destination);
	if (RARELY(site->flags & SITE_AGAIN)) {
		frame->again = true;
	} else if (goes_to) {
		mark_jump(frame, place, goes_to);
	} else {
		leave(thread, place, depth, site->flags & SITE_CUT);
	}
}

/* Regions that are still open inside it have been left. */
static void end_region(struct thread *thread, struct place place, uint32_t target)
{
	uint32_t depth = thread->depth & (thread->capacity - 1);

	while (depth && frame_at(thread, depth, place.values)->target != target)
		depth--;
	for (uint32_t above = thread->depth; depth && above > depth; above--)
		if (frame_at(thread, above, place.values)->region)
			drop_frame(thread, above, false);
	if (depth)
		end_frame(thread, place, depth, false);
}

static struct frame *pass_mark(struct thread *thread, struct place place)
{
	uint32_t target = region_target(place.hit->first);
	struct frame *frame = NULL;

	drop_passed(thread, place);
	if (target && place.site->service == SERVICE_REGION_END)
		end_region(thread, place, target);
	else if (target && (frame = open_frame(thread, place, target, takes_new_call())))
		frame->region = true;
	return frame;
}

static __attribute__((noinline)) void work(struct thread *thread, struct place place)
{
	const struct hook_site *site = place.site;
	struct frame *frame = NULL;

	for (uint32_t v = 1; v < place.values; v++)
		thread->spent[v] += process.plan.instructions >> v & 1 ? site->lead : 0;
	if (site->service)
		frame = pass_mark(thread, place);
	else if (site->flags & SITE_ENTER)
		frame = enter(thread, place);
	else if (site->function)
		pass_exit(thread, place);
	thread->stamp = frame ? frame->values : thread->unstamped;
	if (place.values == 1)
		return;
	/* No calibration could keep the counters of open calls exact, so it waits for none to be.
	 */
	if (thread->until_calibration <= 1)
		thread->until_calibration = thread->depth > 0;
	if (RARELY(process.plan.sets > 1) && frame && !local.calibrating)
		thread_count_turn(thread);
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
	work(thread, place);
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
	if ((site->flags & (SITE_ENTER | SITE_CALLEE | SITE_CALIBRATION)) == SITE_ENTER &&
	    !site->service && reason != MEASURED)
		refuse_call(site->target, reason);
	if (site->service == SERVICE_REGION_BEGIN && reason != MEASURED)
		FETCH_ADD(process.run_counters->nameless, 1);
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
	if (RARELY(local.process != process.unforked->number))
		thread_renew();
	struct thread *thread = local.thread;

	if (RARELY(!thread)) {
		refuse_hit(place->site, local.refusal);
		set_busy(0);
		return NULL;
	}
	if (RARELY((thread->until_calibration -= (int)(place->site->flags & SITE_ENTER)) < 0))
		calibrate(thread);
	return thread;
}

uint64_t *enter_timed(const struct hit *hit)
{
	struct place place = place_of(hit);
	struct thread *thread = claim(&place);

	if (!thread)
		return &local.unread;
	struct frame *frame = enter(thread, place);
	uint64_t *start = frame ? start_timing(thread, frame) : &local.unread;

	thread->spent[0] += frame ? 0 : thread->half_cost;
	set_busy(0);
	return start;
}

void leave_timed(const struct hit *hit, uint64_t ticks)
{
	struct place place = place_of(hit);
	struct thread *thread = claim(&place);

	if (!thread)
		return;
	thread->now[0] = ticks;
	pass_exit(thread, place);
	thread->spent[0] += thread->half_cost + thread->late;
	thread->late = 0;
	set_busy(0);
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
	if (process.careful) {
		handle_carefully(thread, (struct place){ hit, place.site, place.position,
							 process.plan.values, true });
	} else if (RARELY(place.site->flags & SITE_ENTER)) {
		/* It came through the gate that reads no clock, which has only just been given up.
		 */
		refuse_hit(place.site, REASON_MISSED);
	} else {
		pass_exit(thread, place);
		thread->spent[0] += thread->idle_cost;
	}
	set_busy(0);
}
