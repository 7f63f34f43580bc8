/*
 * A jump takes five bytes. A patch range is whole instructions that are entered only at the first,
 * with any dead padding after them.
 */
#include <sys/param.h>

#include "backend/hooks/codegen/jump_targets.h"
#include "binary/cfi.h"

enum {
	SHORT_JUMP = 2,
	LONG_JUMP = 5,
	MOST_PADDING = 64,
	LONGEST_LOOP = 256,
	MOST_REROUTES = 3 /* of jumps to jumps that are rerouted */
};

/* What a patch range has to hold. */
struct need {
	const struct insn *wanted;
	unsigned size;
	bool call; /* may end it, although that spoils the prediction of its return */
};

static const struct body *body_of(const struct patch_ranges *ranges, const struct insn *insn)
{
	return &code_piece_at(ranges->code, insn->address)->body;
}

/* A signal handler may look at where a system call or a trap is. */
static bool can_move(const struct insn *insn)
{
	return !insn->system_call && !insn->landing && insn->flow != FLOW_STOP &&
	       (insn->flow != FLOW_BRANCH || insn->guard.kind) &&
	       (insn->flow != FLOW_INDIRECT_CALL ||
		(insn->stack.reg != DWARF_SP && insn->probeable));
}

static bool is_free(const struct patch_ranges *ranges, uint64_t start, uint64_t end)
{
	for (uint64_t at = start; at < end; at++)
		if (*use_at(ranges->patched, at))
			return false;
	return true;
}

/* In a running process a patch has to go in by one write, which a kill can end between pages. */
static bool is_on_one_page(uint64_t start, unsigned size)
{
	return start % SMALLEST_PAGE + size <= SMALLEST_PAGE;
}

/* The end of the instruction, or of the padding after it if it never goes on into that. */
static uint64_t end_with_padding(struct object *object, const struct body *body,
				 const struct insn *insn)
{
	uint64_t end = insn_end(insn);
	struct insn next;

	if (insn_falls_through(insn) || insn->flow == FLOW_STOP)
		return end;
	while (end - insn_end(insn) < MOST_PADDING && body_peek(object, end, &next) &&
	       next.padding &&
	       (range_holds(body->range, end) ? body_at(body, end) != NULL
					      : !function_range(object, end).end))
		end = insn_end(&next);
	return end;
}

/* Padding that is run, such as a marker's nop, and does not only fill a gap before other code. */
static bool is_run_into(const struct body *body, const struct insn *padding)
{
	while (padding > body->insns.at && !padding->jumped_to && padding[-1].padding)
		padding--;
	return padding == body->insns.at || padding->jumped_to || insn_falls_through(padding - 1);
}

/* Exceptions can land after padding, also where the file does not say so. */
static bool runs_into_next(const struct patch_ranges *ranges, const struct insn *insn)
{
	const struct body *body = body_of(ranges, insn);

	return insn_falls_through(insn) && !insn_calls(insn) && !ranges->computes_labels &&
	       insn + 1 < body->insns.at + body->insns.count && insn[1].address == insn_end(insn) &&
	       (!insn->padding || insn[1].padding ||
		(ranges->patched->knows_pads && is_run_into(body, insn)));
}

/* The last instruction of a patch range that begins with `first`, or NULL. */
static const struct insn *grow(const struct patch_ranges *ranges, const struct insn *first,
			       struct need need)
{
	uint64_t end = first->address + need.size;

	for (const struct insn *insn = first;; insn++) {
		if (!can_move(insn) || (insn_calls(insn) && !need.call) ||
		    !is_free(ranges, insn->address, insn_end(insn)))
			return NULL;
		if (insn >= need.wanted &&
		    end_with_padding(ranges->code->object, body_of(ranges, insn), insn) >= end) {
			struct range inside = { first->address + 1, MAX(end, insn_end(insn)) };

			return is_on_one_page(first->address, need.size) &&
					       is_free(ranges, first->address, end) &&
					       !is_jump_target(ranges, inside)
				       ? insn
				       : NULL;
		}
		if (!runs_into_next(ranges, insn))
			return NULL;
	}
}

/* Moves the smallest patch range around the instruction, and gives its start, or 0. */
static uint64_t take_range(struct patch_ranges *ranges, struct need need)
{
	const struct body *body = body_of(ranges, need.wanted);

	for (const struct insn *first = need.wanted;; first--) {
		const struct insn *last = grow(ranges, first, need);

		for (const struct insn *insn = first; last && insn <= last; insn++)
			ranges_add_moved(ranges, insn);
		if (last)
			return first->address;
		if (first == body->insns.at || need.wanted->address - first->address >= need.size)
			return 0;
	}
}

static bool move_by_jump(struct patch_ranges *ranges, const struct insn *insn, bool call)
{
	uint64_t at = take_range(ranges, (struct need){ insn, LONG_JUMP, call });

	if (at)
		ranges_add_patch(ranges, (struct patch){ at, at });
	return at;
}

/* From its far end, as the instruction before it may need the rest. */
static uint64_t find_in_padding(struct patch_ranges *ranges, struct range reach)
{
	const struct body *body = &ranges->code->pieces.at->body;
	EACH (insn, body->insns) {
		if (insn_end(insn) >= reach.end || insn_end(insn) + MOST_PADDING < reach.start)
			continue;
		uint64_t end = end_with_padding(ranges->code->object, body, insn);

		for (uint64_t at = end - LONG_JUMP; at >= insn_end(insn) && at < end; at--)
			if (range_holds(reach, at) && is_on_one_page(at, LONG_JUMP) &&
			    is_free(ranges, at, at + LONG_JUMP) &&
			    !is_jump_target(ranges,
					    (struct range){ insn_end(insn), at + LONG_JUMP }))
				return at;
	}
	return 0;
}

/* Moves other instructions, of any function, only for their space. */
static uint64_t find_in_range(struct patch_ranges *ranges, struct range reach)
{
	EACH (first, ranges->code->pieces.at->body.insns) {
		const struct insn *last =
			range_holds(reach, first->address + LONG_JUMP) && !first->padding
				? grow(ranges, first, (struct need){ first, 2 * LONG_JUMP })
				: NULL;

		if (!last)
			continue;
		for (const struct insn *insn = first; insn <= last; insn++)
			ranges_add_moved(ranges, insn);
		ranges_add_patch(ranges, (struct patch){ first->address, first->address });
		return first->address + LONG_JUMP;
	}
	return 0;
}

typedef uint64_t space_finder(struct patch_ranges *neighbour, struct range reach);

/* Space for a long jump, in any function within reach of a short one. */
static uint64_t find_relay(struct patched_object *patched, struct range reach, space_finder *find)
{
	uint64_t relay = 0;

	for (uint64_t at = reach.start; !relay && at < reach.end; at++) {
		const struct symbol *symbol = function_at(patched->object, at);
		struct function_code code = { .object = patched->object };
		struct patch_ranges neighbour = { patched, &code };

		if (!symbol)
			continue;
		code_add(&code, function_range(code.object, at), true, false);
		code_complete(&code);
		if (code.decoded && !ranges_open(&neighbour))
			relay = find(&neighbour, reach);
		at = MAX(at, symbol->address + symbol->size - 1);
		free(neighbour.jumps.at);
		code_free(&code);
	}
	return relay;
}

static bool move_by_relay(struct patch_ranges *ranges, const struct insn *insn, space_finder *find)
{
	struct ranges_mark before = ranges_mark(ranges);
	uint64_t at = take_range(ranges, (struct need){ insn, SHORT_JUMP }), end = at + SHORT_JUMP;

	if (!at)
		return false;
	size_t index = ranges->patched->patches.count;

	ranges_add_patch(ranges, (struct patch){ at, .relay = at });
	uint64_t relay =
		find_relay(ranges->patched,
			   (struct range){ end - MIN(end, -INT8_MIN), end + INT8_MAX + 1 }, find);

	if (!relay) {
		ranges_undo(ranges, before);
		return false;
	}
	ranges->patched->patches.at[index].relay = relay;
	ranges_add_patch(ranges, (struct patch){ relay, at });
	return true;
}

/* The instruction that can run into this one, or NULL. */
static const struct insn *predecessor(const struct patch_ranges *ranges, const struct insn *insn)
{
	const struct insn *first = body_of(ranges, insn)->insns.at, *real = insn - 1;

	while (real > first && real->padding && !real->jumped_to &&
	       !ranges_has_hidden_way(ranges, real->address))
		real--;
	return insn_falls_through(real) && insn_falls_through(insn - 1) ? insn - 1 : NULL;
}

static bool move(struct patch_ranges *ranges, const struct insn *insn, int reroutes);

/* Leaves the instruction's own bytes alone, and moves all that lead to it. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_REROUTES
static bool reroute(struct patch_ranges *ranges, const struct insn *insn, int reroutes)
{
	struct ranges_mark before = ranges_mark(ranges);

	if (insn == body_of(ranges, insn)->insns.at || !can_move(insn) || insn_calls(insn) ||
	    ranges->computes_labels || !is_free(ranges, insn->address, insn_end(insn)) ||
	    ranges_has_hidden_way(ranges, insn->address) ||
	    is_jump_target(ranges, (struct range){ insn->address + 1, insn_end(insn) }))
		return false;
	const struct insn *previous = predecessor(ranges, insn);
	size_t i = first_jump_to(ranges, insn->address), first = i;

	ranges_add_moved(ranges, insn);
	bool done = !previous || (!insn_calls(previous) && move(ranges, previous, reroutes - 1));

	for (; done && i < ranges->jumps.count && ranges->jumps.at[i]->to == insn->address; i++)
		done = move(ranges, ranges->jumps.at[i], reroutes - 1);
	/* With no known predecessor, an indirect jump must reach it. */
	if (done && (previous || i > first))
		return true;
	ranges_undo(ranges, before);
	return false;
}

/* The cheapest way comes first. With no reroutes left, nothing new is moved. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_REROUTES
static bool move(struct patch_ranges *ranges, const struct insn *insn, int reroutes)
{
	if (*use_at(ranges->patched, insn->address) == USE_MOVED)
		return true;
	return reroutes >= 0 &&
	       (reroute(ranges, insn, 0) || move_by_jump(ranges, insn, false) ||
		move_by_relay(ranges, insn, find_in_padding) ||
		(reroutes && reroute(ranges, insn, reroutes)) ||
		move_by_relay(ranges, insn, find_in_range) || move_by_jump(ranges, insn, true));
}

bool ranges_move(struct patch_ranges *ranges, const struct insn *insn)
{
	return move(ranges, insn, MOST_REROUTES);
}

/* The originals stay as they are, for whatever else may lead to them. */
static void copy_loop(struct patch_ranges *ranges, struct insn branch)
{
	struct ranges_mark before = ranges_mark(ranges);
	struct insn insn = {};
	uint64_t at = branch.to;

	for (; at < branch.address && body_peek(ranges->patched->object, at, &insn);
	     at = insn_end(&insn)) {
		if (*use_at(ranges->patched, at) == USE_MOVED ||
		    (insn.padding && !is_free(ranges, at, insn_end(&insn))))
			continue;
		if (!can_move(&insn) || insn_calls(&insn) || !is_free(ranges, at, insn_end(&insn)))
			break;
		ranges_add_moved(ranges, &insn);
	}
	if (at != branch.address)
		ranges_undo(ranges, before);
}

/* Or each round would jump to the trampoline and back, and be slower than it is. */
void ranges_copy_loops(struct patched_object *patched)
{
	struct patch_ranges ranges = { patched };

	for (size_t i = 0, count = patched->moved.count; i < count; i++) {
		struct insn insn = patched->moved.at[i];

		if (insn_jumps(&insn) && insn.address - insn.to < LONGEST_LOOP &&
		    range_holds(function_range(patched->object, insn.address), insn.to))
			copy_loop(&ranges, insn);
	}
}
