/*
 * The entries and exits that have nothing unusual about them, where only time is measured. They
 * call nothing, and leave all others to calls.c.
 */
#include "runtime/hooks/frames.h"

/* No run that comes here keeps values in its frames. */
#define QUICK_FRAME (sizeof(struct frame) + sizeof(struct frame_value))

INLINE bool is_usual(struct place place)
{
	return !RARELY((local.busy | (local.process ^ *process.number)) || !local.thread ||
		       is_on_signal_stack(place.position) || !is_counting());
}

INLINE struct frame *unbounded_frame(const struct thread *thread, uint32_t depth)
{
	return (struct frame *)(thread->frames + depth * QUICK_FRAME);
}

uint64_t *hook_entry(const struct hit *hit)
{
	struct place place = place_of(hit);
	const struct hook_site *site = place.site;

	if (!is_usual(place))
		return enter_timed(hit);
	set_busy(place.position);
	struct thread *thread = local.thread;
	uint32_t depth = thread->depth;
	struct frame *top = unbounded_frame(thread, depth);
	hook_ref ref = thread->recent[site->target];
	struct hook_row *row = shared(ref);

	if (RARELY(top->position <= place.position || depth + 1 >= thread->room || !ref ||
		   row->caller || row->parent != (top->around & site->parent_mask) ||
		   (site->flags & (SITE_PART | SITE_CALLEE | SITE_VALUES) &&
		    (site->flags & (SITE_PART | SITE_VALUES) || !top->around)) ||
		   --thread->until_calibration < 0))
		return enter_timed(hit);
	struct frame *frame = (struct frame *)((char *)top + QUICK_FRAME);

	row->entered++;
	fill_frame(frame, place, site->target, row, ref);
	thread->depth = depth + 1;
	uint64_t *start = start_timing(thread, frame);

	set_busy(0);
	return start;
}

void hook_exit(const struct hit *hit, uint32_t low, uint32_t high)
{
	struct place place = place_of(hit);
	uint64_t ticks = (uint64_t)high << 32 | low;

	if (!is_usual(place))
		return leave_timed(hit, ticks);
	set_busy(place.position);
	struct thread *thread = local.thread;
	uint32_t depth = thread->depth;
	struct frame *frame = unbounded_frame(thread, depth);

	if (RARELY(place.site->flags & SITE_CUT || frame->unusual || !frame->row ||
		   !is_running_in(frame, place, place.site->function)))
		return leave_timed(hit, ticks);
	struct sample sample = { .nested = frame->values[0].nested,
				 .floor = thread->floor[0],
				 .probes = thread->spent[0] - frame->values[0].spent };
	int64_t length = (int64_t)(ticks - frame->values[0].start) - sample.floor - sample.probes;

	sample.value = ticks_to_ns(length & ~(length >> 63), process.plan.tick);
	if (RARELY(!add_value(NULL, frame->row->totals, sample)))
		return leave_timed(hit, ticks);
	((struct frame *)((char *)frame - QUICK_FRAME))->values[0].nested += (int64_t)sample.value;
	thread->depth = depth - 1;
	thread->now[0] = ticks;
	thread->spent[0] += thread->half_cost;
	set_busy(0);
}
