/* The fast path: plain entries and exits, where only time is measured. hits.c handles the rest. */
#include "runtime/hooks/frames.h"

enum {
	HIT_WORDS = 32 /* a hit has more, and these hold the registers that a formula reads */
};

/* No run that comes here keeps values in its frames. */
#define QUICK_FRAME (sizeof(struct frame) + sizeof(struct frame_value))

/* If it returns true, the thread is marked busy. That comes first, as a signal handler can fork. */
INLINE bool begin_if_usual(struct place place)
{
	if (RARELY(local.busy || !local.thread || is_on_signal_stack(place.position) ||
		   !is_counting()))
		return false;
	set_busy(place.position);
	return !RARELY(local.process != process.unforked->number);
}

INLINE struct frame *unbounded_frame(const struct thread *thread, uint32_t depth)
{
	return (struct frame *)(thread->frames + depth * QUICK_FRAME);
}

/* Returns the row, if the label follows from the register that the formula reads first; or 0. */
static __attribute__((noinline)) hook_ref find_labelled(struct thread *thread,
							const struct hit *hit)
{
	const struct hook_site *site = place_of(hit).site;

	given_begin(&thread->begun, site->formula);
	const struct formula *formula = formula_of(&thread->begun);

	if (!formula->shortcut || process.plan.by_caller ||
	    formula->operations[1].at == HOOK_STACK_POINTER)
		return 0;
	work_out(thread, &thread->begun, PHASE_ENTRY, hit);
	return row_find(thread, site->target, 0, 0, &thread->begun);
}

/* Calls with the same key have the same label: it is the register's value, or its log2. */
INLINE uint64_t key_of(const struct formula *formula, const struct hit *hit)
{
	const struct operation *first = &formula->operations[1];
	uint64_t value = cut_field(first, ((const uint64_t *)hit)[first->at % HIT_WORDS]);

	return value && formula->shortcut == SHORTCUT_LOG2 ? 64U - __builtin_clzll(value) : value;
}

INLINE hook_ref labelled_row(struct thread *thread, struct place place)
{
	uint32_t site = (uint32_t)place.hit->site;
	uint64_t key =
		key_of((const struct formula *)planned(process.plan.formulas) + place.site->formula,
		       place.hit);
	struct labelled *known =
		&thread->labelled[spread_bits(key + ((uint64_t)site << 32), LABELLED_BITS)];

	if (RARELY(known->key != key || known->site != site || !known->row)) {
		hook_ref row = find_labelled(thread, place.hit);

		/* A signal handler may jump out of here. */
		STORE(known->row, 0);
		*known = (struct labelled){ key, site };
		STORE(known->row, row);
	}
	return known->row;
}

INLINE uint64_t *enter_quickly(struct place place, bool labelled)
{
	const struct hook_site *site = place.site;

	if (!begin_if_usual(place))
		return enter_timed(place.hit);
	struct thread *thread = local.thread;
	uint32_t depth = thread->depth;
	struct frame *top = unbounded_frame(thread, depth);

	if (RARELY(top->position <= place.position || depth + 1 >= thread->capacity ||
		   (labelled && top->around & site->parent_mask) ||
		   (site->flags & (SITE_PART | SITE_CALLEE) &&
		    (site->flags & (SITE_PART | SITE_LEAF) || !top->around || top->leaf))))
		return enter_timed(place.hit);
	hook_ref ref = labelled ? labelled_row(thread, place) : thread->recent[site->target];
	struct hook_row *row = shared(ref);

	if (RARELY(!ref ||
		   (!labelled &&
		    (row->caller || row->parent != (top->around & site->parent_mask))) ||
		   --thread->until_calibration < 0))
		return enter_timed(place.hit);
	struct frame *frame = (struct frame *)((char *)top + QUICK_FRAME);

	row->entered++;
	fill_frame(frame, place, site->target, row, ref);
	thread->depth = depth + 1;
	uint64_t *start = start_timing(thread, frame);

	set_busy(0);
	return start;
}

static __attribute__((noinline)) uint64_t *enter_labelled(const struct hit *hit)
{
	return enter_quickly(place_of(hit), true);
}

uint64_t *hook_entry(const struct hit *hit)
{
	struct place place = place_of(hit);

	if (!RARELY(place.site->flags & (SITE_VALUES | SITE_SPAN | SITE_BOUNDS)))
		return enter_quickly(place, false);
	return place.site->flags & (SITE_SPAN | SITE_BOUNDS) ? enter_timed(hit)
							     : enter_labelled(hit);
}

void hook_exit(const struct hit *hit, uint32_t low, uint32_t high)
{
	struct place place = place_of(hit);
	uint64_t ticks = (uint64_t)high << 32 | low;

	if (!begin_if_usual(place))
		return leave_timed(hit, ticks);
	struct thread *thread = local.thread;
	uint32_t depth = thread->depth;
	struct frame *frame = unbounded_frame(thread, depth);

	if (RARELY(place.site->flags & (SITE_CUT | SITE_SPAN) || frame->unusual || !frame->row ||
		   !is_running_in(frame, place, place.site->function)))
		return leave_timed(hit, ticks);
	struct sample sample = { .nested = frame->values[0].nested,
				 .floor = thread->floor[0],
				 .probes = thread->spent[0] - frame->values[0].spent };
	int64_t reading = (int64_t)(ticks - frame->values[0].start);

	sample.value =
		ticks_to_ns(net_value(reading, sample.floor, sample.probes), process.plan.tick);
	if (RARELY(!add_value(NULL, frame->row->totals, sample)))
		return leave_timed(hit, ticks);
	((struct frame *)((char *)frame - QUICK_FRAME))->values[0].nested += (int64_t)sample.value;
	thread->depth = depth - 1;
	thread->now[0] = ticks;
	thread->spent[0] += thread->half_cost;
	set_busy(0);
}
