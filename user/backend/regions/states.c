/* For explain: turns the passes of regions into time slices, whose stacks are the regions around
 * them. */
#include <sys/param.h>

#include "backend/regions/internal.h"

enum {
	SHORTEST_ABSENCE = 2000 /* ns. The two clocks are not read at the same moment */
};

/* A row is made after the one around it. */
static const struct named_stack *stack_of(struct regions *regions, struct claim *claim,
					  uint32_t row)
{
	if (claim->stacks[row])
		return claim->stacks[row];
	struct named_stack *stack = claim->stacks[row] = xcalloc(1, sizeof(*stack));

	for (uint32_t next = row + 1, last = next + 1; next && next < last;
	     next = LOAD(claim->arena->rows[next - 1].parent))
		APPEND(stack->frames, claim_subject(regions, claim, (last = next) - 1)->name);
	return stack;
}

static struct delays delays_of(const struct call_record *record, uint32_t states)
{
	uint64_t time = record->values[0], away = time - MIN(record->values[states], time);
	uint64_t waiting =
		record->valid >> (states + 1) & 1 ? MIN(record->values[states + 1], away) : 0;

	return away < SHORTEST_ABSENCE ? (struct delays){}
				       : (struct delays){ waiting, away - waiting };
}

void regions_explain(struct regions *regions, struct claim *claim, struct traced_call *call,
		     const struct stream_reader *reader)
{
	const struct call_record *record = call->record;
	uint32_t states = regions->plan->events->count;
	struct delays delays = delays_of(record, states);
	const uint64_t ns[STATES] = { record->values[0] - delays.waiting - delays.blocked,
				      delays.waiting, delays.blocked };

	call->tree = (uint32_t)scramble(call->tree + (uintptr_t)claim);
	if (record->reason == MEASURED && !(record->valid >> states & 1)) {
		regions->lacks_states = true;
		return;
	}
	for (int state = 0; record->role == ROLE_INNER && state < STATES; state++)
		if (ns[state])
			reader->slice(reader->context,
				      &(struct slice){
					      state, call->tree, record->start, ns[state],
					      stack_of(regions, claim, record->row % ARENA_ROWS) });
	call->delays = delays;
	call->outermost = !record->depth;
	if (record->role == ROLE_ROW)
		reader->call(reader->context, call);
}
