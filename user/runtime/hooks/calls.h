/* Pairs the entries of functions with their exits, through tail calls, loops and fibers. */
#pragma once

#include "runtime/hooks/frames.h"

/* Whether a function's head goes on into its .part clone. */
INLINE bool goes_on(const struct frame *top, const struct hook_site *site)
{
	return RARELY(site->flags & SITE_PART) && top->function && top->target == site->target &&
	       !top->part && top->ends_pass == !!(site->flags & SITE_ENDS);
}

/* A call that has no frame would be taken for a parked one when it returns. */
INLINE void forget_parked(const struct thread *thread, struct place place)
{
	struct frame *parked = thread_parked(thread, place.position, place.site->function);

	if (parked)
		parked->position = 0;
}

/* Returns the frame that it has opened, or NULL. */
INLINE struct frame *enter(struct thread *thread, struct place place)
{
	const struct hook_site *site = place.site;

	if (RARELY(site->flags & SITE_SPAN))
		return pass_span(thread, place);
	uint32_t depth = drop_passed(thread, place, true);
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
	    (!is_inside(thread) || (top->leaf && top->target != site->target)))
		return NULL;
	if (RARELY(is_watching() && thread->parked))
		forget_parked(thread, place);
	bool is_new = !goes_on(top, site);
	struct frame *frame =
		open_frame(thread, place, site->target,
			   is_new && !(site->flags & SITE_BOUNDS) && is_admitted(thread, place));

	if (!frame)
		return NULL;
	frame->part = site->flags & SITE_PART;
	frame->callee = site->flags & SITE_CALLEE;
	frame->leaf = site->flags & SITE_LEAF;
	frame->ends_pass = is_new && site->flags & SITE_ENDS;
	if (RARELY(linked))
		link_to(frame_at(thread, depth, place.values), frame);
	return RARELY(is_new && site->flags & SITE_BEGINS) ? pair_begin(thread, place) : frame;
}

static __attribute__((noinline)) uint32_t revive(struct thread *thread, const struct hit *hit,
						 uint64_t position, uint32_t function)
{
	struct frame *parked = thread->parked ? thread_parked(thread, position, function) : NULL;

	return parked && is_running_in(parked, (struct place){ hit, NULL, position }, function)
		       ? unpark(thread, parked)
		       : 0;
}

/* The depth of the call that an exit belongs to, or 0. */
INLINE uint32_t find_call(struct thread *thread, struct place place, uint32_t function)
{
	uint32_t depth = drop_passed(thread, place, false);

	if (!RARELY(!is_running_in(frame_at(thread, depth, place.values), place, function)))
		return depth;
	return revive(thread, place.hit, place.position, function);
}

/* Ends a call, and those that tail-called it. */
INLINE void leave(struct thread *thread, struct place place, uint32_t depth, bool cut_short)
{
	while (depth) {
		const struct frame *frame = frame_at(thread, depth, place.values);
		uint32_t links = frame->links, target = frame->target;
		bool ends_pass = frame->ends_pass;

		end_frame(thread, place, depth, cut_short);
		if (RARELY(ends_pass))
			pair_end(thread, place, target);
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
	if (RARELY(site->flags & SITE_SPAN)) {
		pass_span(thread, place);
		return;
	}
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
