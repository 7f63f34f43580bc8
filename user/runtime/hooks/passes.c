/*
 * Passes through spans and regions. They have frames among those of calls, but need not nest. One
 * of lines belongs to a call of their function. The others can outlast theirs, and pair like
 * brackets.
 */
#include "runtime/hooks/frames.h"

/* Which of a span's passes a hit is of. */
struct pass_key {
	uint64_t position;
	uint32_t target, copy;
	bool only_inside; /* of a region */
};

/* What a parked pass is found by. No function has such an id. */
static uint32_t function_of(struct pass_key key)
{
	return FUNCTION_IN_CHAIN | FUNCTION_OF_TARGET | (key.target * 16 + key.copy);
}

static struct pass_key key_of(struct place place)
{
	const struct hook_site *site = place.site;
	struct pass_key key = { 0, site->target, site->copy };

	/* From the position, which differs from the stack pointer on a signal stack. */
	if (site->frame == FRAME_BY_SP || site->frame == FRAME_BY_FP)
		key.position = place.position + site->frame_offset;
	if (site->frame == FRAME_BY_FP)
		key.position +=
			place.hit->preserved[HOOK_FRAME_POINTER] - (uintptr_t)(place.hit + 1);
	return key;
}

/* Returns the depth of the innermost, or 0. */
static uint32_t find_pass(const struct thread *thread, struct pass_key key)
{
	for (uint32_t depth = thread->depth & (thread->capacity - 1); depth; depth--) {
		const struct frame *frame = frame_at(thread, depth, process.plan.values);

		if (frame->is_pass && frame->function == function_of(key) &&
		    frame->position == key.position)
			return depth;
		if (key.position && frame->position > key.position)
			break;
	}
	return 0;
}

static struct frame *parked_pass(const struct thread *thread, struct pass_key key)
{
	return thread->parked && key.position
		       ? thread_parked(thread, key.position, function_of(key))
		       : NULL;
}

static uint32_t find_or_unpark(struct thread *thread, struct pass_key key)
{
	uint32_t depth = find_pass(thread, key);
	struct frame *parked = depth ? NULL : parked_pass(thread, key);

	return parked ? unpark(thread, parked) : depth;
}

/* Gives up a pass that never came to its end. */
static void forget(struct thread *thread, struct pass_key key)
{
	uint32_t depth = find_pass(thread, key);
	struct frame *parked = parked_pass(thread, key);

	if (depth)
		drop_frame(thread, depth, false);
	if (parked)
		parked->position = 0;
}

static struct frame *begin(struct thread *thread, struct place place, struct pass_key key,
			   bool pairs)
{
	bool only_inside = key.only_inside || place.site->flags & SITE_CALLEE;
	struct frame *frame =
		open_frame(thread, place, key.target,
			   (!only_inside || is_inside(thread)) && is_admitted(thread, place));

	thread->unpushed += pairs && !frame;
	if (!frame)
		return NULL;
	frame->is_pass = true;
	frame->callee = only_inside;
	frame->position = key.position;
	frame->function = function_of(key);
	return frame;
}

/* Returns the depth of the pass that a closing bracket belongs to, or 0. */
static uint32_t find_bracket(struct thread *thread, struct pass_key key, bool expected)
{
	if (thread->unpushed) {
		thread->unpushed--;
		return 0;
	}
	uint32_t depth = find_pass(thread, key);

	if (!depth && expected)
		FETCH_ADD(process.run_counters->unbegun, 1);
	return depth;
}

static void end(struct thread *thread, struct place place, uint32_t depth, bool cut_short)
{
	if (depth)
		end_frame(thread, place, depth, cut_short);
}

/* A pass that ends in a tail call lasts until that returns, so it becomes a call. */
static void jump(struct thread *thread, struct place place, uint32_t depth)
{
	uint32_t goes_to = place.site->goes_to;

	if (!depth || !can_push(thread))
		return;
	__builtin_memcpy(frame_at(thread, thread->depth + 1, place.values),
			 frame_at(thread, depth, place.values), frame_size(place.values));
	thread->depth++;
	remove_frame(thread, depth, place.values);
	struct frame *call = frame_at(thread, innermost_call(thread, place), place.values),
		     *frame = frame_at(thread, thread->depth, place.values);

	if (call->jumped && is_running_in(call, place, goes_to))
		link_to(call, frame);
	frame->position = place.position;
	frame->returns_to = return_address(place.hit);
	frame->is_pass = false;
	mark_jump(frame, place, goes_to);
}

/* Each hook of a span does one thing. */
struct frame *pass_span(struct thread *thread, struct place place)
{
	uint32_t flags = place.site->flags, depth;
	struct pass_key key = key_of(place);
	bool pairs = place.site->frame == FRAME_BY_DEPTH;

	drop_passed(thread, place, false);
	if (flags & SITE_AGAIN && find_pass(thread, key))
		return NULL;
	if (flags & (SITE_FORGET | SITE_ENTER) && !pairs)
		forget(thread, key);
	if (flags & (SITE_FORGET | SITE_ENTER))
		return flags & SITE_ENTER ? begin(thread, place, key, pairs) : NULL;
	if (pairs)
		depth = find_bracket(thread, key, true);
	else if (!(depth = find_or_unpark(thread, key)) && flags & SITE_PAIRED)
		FETCH_ADD(process.run_counters->unbegun, 1);
	if (flags & SITE_TAIL)
		jump(thread, place, depth);
	else
		end(thread, place, depth, flags & SITE_CUT);
	return NULL;
}

struct frame *pair_begin(struct thread *thread, struct place place)
{
	return begin(thread, place, (struct pass_key){ 0, place.site->target }, true);
}

void pair_end(struct thread *thread, struct place place, uint32_t target)
{
	end(thread, place,
	    find_bracket(thread, (struct pass_key){ 0, target },
			 !(place.site->flags & SITE_CALLEE)),
	    place.site->flags & SITE_CUT);
}

struct frame *pass_mark(struct thread *thread, struct place place)
{
	struct pass_key key = {};

	key.target = region_target(place.hit->first, &key.only_inside);
	drop_passed(thread, place, false);
	if (!key.target)
		return NULL;
	if (place.site->service == SERVICE_REGION_BEGIN)
		return begin(thread, place, key, true);
	uint32_t depth = find_bracket(thread, key, false);

	/* Regions that are still open inside it have been left. */
	for (uint32_t above = thread->depth; depth && above > depth; above--)
		if (frame_at(thread, above, place.values)->target > process.plan.targets)
			drop_frame(thread, above, false);
	end(thread, place, depth, false);
	return NULL;
}
