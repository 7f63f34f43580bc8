/* Opens and ends a thread's calls. `values` is a constant where only time is measured. */
#pragma once

#include "runtime/hooks/internal.h"

enum {
	RECORDING_DOUBT = 3 /* 1 in this many ticks of its cost may have been the call's own */
};

/* A hit, as the handlers see it. */
struct place {
	const struct hit *hit;
	const struct hook_site *site;
	uint64_t position;
	uint32_t values;
	bool careful;
	bool unread; /* under a budget: it has taken no readings */
};

INLINE struct place place_of(const struct hit *hit)
{
	return (struct place){ hit, &process.sites[(uint32_t)hit->site], (uintptr_t)(hit + 1), 1 };
}

INLINE bool is_counting(void)
{
	return __atomic_load_n(&process.hooks->head.owner, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

INLINE bool is_on_signal_stack(uint64_t position)
{
	return position - local.signal_stack < local.signal_stack_size;
}

INLINE void set_busy(uint64_t position)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	local.busy = position;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

INLINE uint64_t *start_timing(struct thread *thread, struct frame *frame)
{
	frame->values[0].spent = thread->spent[0] += thread->half_cost;
	return &frame->values[0].start;
}

INLINE uint64_t return_address(const struct hit *hit)
{
#ifdef __x86_64__
	const uint64_t *top = (const uint64_t *)(hit + 1);

	/* No call leaves the stack pointer so, but a jump to the very end of a new stack can. */
	return (uintptr_t)top % 4096 ? *top : 0;
#else
	/* It may be signed at one end of the call and not at the other. */
	return hit->link & ((1ULL << 48) - 1);
#endif
}

INLINE bool is_running_in(const struct frame *frame, struct place place, uint32_t function)
{
	return frame->position == place.position && frame->function == function &&
	       frame->returns_to == return_address(place.hit);
}

INLINE void lower_to(uint64_t *lowest, uint64_t stack_pointer)
{
	for (uint64_t was; RARELY((was = LOAD(*lowest)) > stack_pointer);)
		SWAP_IF(*lowest, was, stack_pointer);
}

/*
 * The call goes on in that function, so its exits have to call the runtime at this stack pointer.
 */
INLINE void mark_jump(struct frame *frame, struct place place, uint32_t function)
{
	uint64_t stack_pointer = (uintptr_t)(place.hit + 1);
	bool *unjumped = &process.unjumped[(uint16_t)(stack_pointer - HOOK_TEST_DEPTH)];

	frame->function = function;
	frame->jumped = true;
	/* Test before writing, to avoid cache-line bouncing. */
	if (RARELY(*unjumped))
		*unjumped = false;
	if (place.site->past_lowest)
		lower_to((uint64_t *)(place.hit->trampoline - place.site->past_lowest),
			 stack_pointer);
}

INLINE bool is_own(struct place place)
{
	return place.site->flags & SITE_CALIBRATION;
}

INLINE bool is_inside(const struct thread *thread)
{
	return frame_at(thread, thread->depth, process.plan.values)->around;
}

/* A call that counts in a trace's tree, and is not its root. */
INLINE bool is_inner(const struct frame *frame)
{
	return process.plan.inner_calls && frame->row && frame->nesting > 1;
}

INLINE void count_unmeasured(struct thread *thread, struct hook_row *row,
			     struct call_record *record, const struct given *given, bool is_root)
{
	if (row->target == process.plan.targets ||
	    !takes_from_limit(&process.run_counters->calls, process.plan.limit,
			      atomic_fetch_and_add))
		return;
	row->unmeasured[record->reason]++;
	record->row = row->target;
	if (is_root &&
	    ticks_to_ns(record->end - record->start, process.plan.tick) < process.plan.minimum[0])
		return;
	if (is_root)
		hand_over_inner(thread);
	if (process.plan.records)
		send_record(thread, record, given);
}

/* Not inlined, as a record is large and the stack may be a fiber's. */
static __attribute__((noinline)) void count_unpushed(struct thread *thread, struct hook_row *row)
{
	struct call_record record = { .start = read_ticks(),
				      .reason = thread->capacity < HOOK_DEPTH ? REASON_NO_ROOM
									      : REASON_TOO_DEEP };

	count_unmeasured(thread, row, &record, &thread->begun, false);
}

INLINE void begin_root(struct thread *thread, struct place place, struct frame *frame)
{
	frame->is_root = true;
	inner_log_open(&thread->inner);
	if (thread->recorder)
		recorder_start(thread, place.hit, frame);
}

INLINE void end_root(struct thread *thread, struct frame *frame)
{
	frame->is_root = thread->inner.open = false;
	if (thread->recorder)
		recorder_stop(thread);
}

/* Passes can outlast the call that they began in, so frames above it move down. */
INLINE void remove_frame(struct thread *thread, uint32_t depth, uint32_t values)
{
	for (; RARELY(depth < thread->depth && depth < thread->capacity); depth++)
		__builtin_memcpy(frame_at(thread, depth, values),
				 frame_at(thread, depth + 1, values), frame_size(values));
	thread->depth = depth - 1;
}

INLINE uint32_t innermost_call(const struct thread *thread, struct place place)
{
	uint32_t depth = thread->depth;

	while (RARELY(frame_at(thread, depth, place.values)->is_pass))
		depth--;
	return depth;
}

INLINE bool has_given(const struct frame *frame)
{
	return process.plan.given_size && frame->row && given_of(frame)->formula;
}

static __attribute__((noinline)) void drop_frame(struct thread *thread, uint32_t depth, bool park)
{
	uint32_t values = process.plan.values;
	struct frame *frame = frame_at(thread, depth, values);
	uint64_t start = frame->values[0].start, last = frame->is_root && thread->recorder
								? recorder_latest(thread)
								: thread->inner_end;
	struct call_record record = { .start = start,
				      .end = last > start ? last : start,
				      .row = frame->target,
				      .depth = process.plan.inner_calls ? frame->nesting - 1 : 0,
				      .reason = REASON_UNWOUND };

	thread->inner_end = record.end;
	if (has_given(frame) && !frame->revived)
		judge_end(thread, frame, NULL);
	if (is_inner(frame))
		keep_inner(thread, &record, given_of(frame));
	else if (frame->row && !frame->revived)
		count_unmeasured(thread, frame->row, &record, given_of(frame), frame->is_root);
	if (frame->is_root)
		end_root(thread, frame);
	for (uint32_t v = 0; v < values; v++)
		frame_at(thread, depth - 1, values)->values[v].nested += frame->values[v].nested;
	/* It may only be asleep on another fiber's stack. */
	if (park && frame->row && !is_inner(frame))
		thread_park(thread, frame);
	remove_frame(thread, depth, values);
}

/*
 * Drops the frames that the stack pointer has passed, and gives the depth of the next call. At a
 * function's entry, it has also passed the lines of an earlier call at the same place.
 */
INLINE uint32_t drop_passed(struct thread *thread, struct place place, bool at_entry)
{
	for (uint32_t depth = thread->depth & (thread->capacity - 1);; depth--) {
		const struct frame *frame = frame_at(thread, depth, place.values);

		if (!RARELY(frame->position < place.position || frame->is_pass))
			return depth;
		if (frame->position && frame->position < place.position + at_entry)
			drop_frame(thread, depth, true);
	}
}

INLINE struct hook_row *row_for(struct thread *thread, struct place place, uint32_t target,
				hook_ref around)
{
	hook_ref parent = around & place.site->parent_mask;
	uint64_t caller = RARELY(process.plan.by_caller) && !parent &&
					  !(place.site->flags & (SITE_CALIBRATION | SITE_SPAN))
				  ? return_address(place.hit)
				  : 0;
	const struct given *labels =
		process.plan.by_value && place.site->formula && !parent ? &thread->begun : NULL;
	hook_ref ref = thread->recent[target];
	const struct hook_row *row = shared(ref);

	if (RARELY(!ref || row->parent != parent || row->caller != caller ||
		   row->values != label_of(labels)) &&
	    !(ref = thread->recent[target] = row_find(thread, target, parent, caller, labels))) {
		refuse_call(target, REASON_NO_ROOM);
		return NULL;
	}
	return shared(ref);
}

INLINE bool can_push(struct thread *thread)
{
	return !RARELY(thread->depth + 1 >= thread->capacity) || thread_deepen(thread);
}

INLINE void fill_frame(struct frame *frame, struct place place, uint32_t target,
		       struct hook_row *row, hook_ref around)
{
	frame->position = place.position;
	frame->returns_to = return_address(place.hit);
	frame->row = row;
	frame->function = place.site->function;
	frame->target = target;
	frame->around = around;
	frame->unusual = 0;
	for (uint32_t v = 0; v < place.values; v++)
		frame->values[v].nested = 0;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/*
 * Calls that do not count get a frame too, so that their exits are never paired wrongly. Only those
 * that trampolines can count have none.
 */
INLINE struct frame *open_frame(struct thread *thread, struct place place, uint32_t target,
				bool counts)
{
	const struct frame *top = frame_at(thread, thread->depth, place.values);
	hook_ref around = top->around;
	bool in_trace = place.careful && process.plan.inner_calls && !is_own(place);
	uint32_t weight = 1, nesting = top->nesting;

	/* A recorder has the inner calls. Otherwise they are in the runtime's own row. */
	counts &= !(in_trace && around && thread->recorder);
	thread->inner.calls += in_trace && around && counts;
	struct hook_row *row =
		counts ? row_for(thread, place, in_trace && around ? process.plan.targets : target,
				 around)
		       : NULL;

	around = row ? row->self : around;
	if (RARELY(process.plan.budget) && row &&
	    !(weight = sampling_draw(thread, place.site, row, !place.unread))) {
		if (!(place.site->flags & SITE_GATED))
			return NULL;
		row = NULL;
	}
	if (row)
		row->entered++;
	if (!can_push(thread)) {
		if (row)
			count_unpushed(thread, row);
		return NULL;
	}
	struct frame *frame = frame_at(thread, thread->depth + 1, place.values);

	frame->epoch = thread->epoch;
	frame->weight = weight;
	frame->counted =
		process.plan.budget ? thread->sampler.counted : nesting + (in_trace && row);
	if (place.careful && process.plan.given_size && row && place.site->formula)
		__builtin_memcpy(given_of(frame), &thread->begun, sizeof(thread->begun));
	else if (place.careful && process.plan.given_size)
		given_of(frame)->formula = 0;
	fill_frame(frame, place, target, row, around);
	thread->depth++;
	if (RARELY(in_trace && row && !nesting))
		begin_root(thread, place, frame);
	return frame;
}

/* With no thread, it makes no new chunk. */
INLINE bool add_value(struct thread *thread, struct totals *totals, struct sample sample)
{
	uint32_t bucket = bucket_of(sample.value);
	hook_ref *chunk = &totals->chunks[bucket / OCTAVE_BUCKETS];

	if (RARELY(!*chunk) && (!thread || !(*chunk = chunk_new(thread))))
		return false;
	totals_add(totals, shared(*chunk), bucket, sample, NULL);
	return true;
}

INLINE void add_share(struct share *share, uint64_t value, const struct frame *frame)
{
	int64_t units = units_of(formula_of(given_of(frame)), given_of(frame));
	uint64_t weight = process.plan.budget ? frame->weight : 1;

	if (units < 0)
		return;
	share->sum += weight * value;
	share->units += weight * units;
	share->calls += weight;
}

INLINE struct sample sample_of(const struct thread *thread, const struct frame *frame, uint32_t v,
			       const struct hook_site *site)
{
	bool last = site->flags & SITE_LEAVE; /* instruction of the call is still to come */
	const struct frame_value *open = &frame->values[v];
	struct sample sample = { .nested = open->nested,
				 .floor = process.plan.raw ? 0 : thread->floor[v],
				 .probes = thread->spent[v] - open->spent };
	int64_t reading = (int64_t)(thread->now[v] - open->start) +
			  (v && process.plan.instructions >> v & 1 ? last : 0);
	uint64_t value = net_value(reading, sample.floor, process.plan.raw ? 0 : sample.probes);

	sample.value = v ? value : ticks_to_ns(value, process.plan.tick);
	return sample;
}

/* Applies --min and -n, and sends the record. Returns false for a call that is left out. */
static __attribute__((noinline)) bool is_chosen(struct thread *thread, const struct frame *frame,
						const struct hook_site *site, uint32_t valid,
						bool cut_short)
{
	struct call_record record = { .start = frame->values[0].start,
				      .end = thread->now[0],
				      .row = frame->target,
				      .valid = valid,
				      .reason = MEASURED,
				      .cut_short = cut_short };

	if (site->flags & SITE_CALIBRATION)
		return true;
	int64_t recording = frame->is_root && thread->recorder ? recorder_spent(thread) : 0;

	thread->spent[0] += recording;
	for (uint32_t v = 0; v < process.plan.values; v++)
		record.values[v] = sample_of(thread, frame, v, site).value;
	if (is_inner(frame)) {
		record.depth = frame->nesting - 1;
		thread->inner_end = record.end;
		if (thread->inner.open)
			keep_inner(thread, &record, given_of(frame));
		return true;
	}
	/* A call's own work can overlap its recording, and a slow call is not to be missed for
	 * that. */
	uint64_t doubt = ticks_to_ns(recording / RECORDING_DOUBT, process.plan.tick);

	record.values[0] += doubt;
	bool reaches = record_reaches(&record, process.plan.minimum, process.plan.values);

	record.values[0] -= doubt;
	enum call_fate fate =
		fate_of((struct ended_call){ !reaches && !process.plan.records, frame->callee,
					     frame->revived },
			&process.run_counters->calls, process.plan.limit, atomic_fetch_and_add);

	frame->row->below += fate == CALL_BELOW_MIN;
	if (fate == CALL_MEASURED && frame->is_root && reaches)
		hand_over_inner(thread);
	if (fate == CALL_MEASURED && process.plan.records && reaches)
		send_record(thread, &record, given_of(frame));
	return fate == CALL_MEASURED;
}

/* Passes that outlast a frame hold calls that are its own too. They hand those on later. */
INLINE void take_from_above(struct thread *thread, uint32_t depth, uint32_t values)
{
	for (uint32_t above = depth + 1; above <= thread->depth && above < thread->capacity;
	     above++) {
		for (uint32_t v = 0; v < values; v++) {
			int64_t nested = frame_at(thread, above, values)->values[v].nested;

			frame_at(thread, depth, values)->values[v].nested += nested;
			frame_at(thread, depth - 1, values)->values[v].nested -= nested;
		}
	}
}

/* Returns whether the value has been added. */
INLINE bool end_value(struct thread *thread, struct place place, uint32_t depth, uint32_t v,
		      bool has_value)
{
	const struct frame *frame = frame_at(thread, depth, place.values);
	struct frame *below = frame_at(thread, depth - 1, place.values);
	struct sample sample = sample_of(thread, frame, v, place.site);
	struct hook_row *row = frame->row;
	/* Only in a tree is a span taken out of the self of what is around it. */
	bool nests = !frame->is_pass || process.plan.tree || frame->target > process.plan.targets;

	/* The call around it may be untimed, so its row is told. */
	if (RARELY(process.plan.budget && process.plan.tree) && has_value) {
		if (below->around && !is_own(place))
			((struct hook_row *)shared(below->around))->totals[v].nested +=
				(int64_t)(frame->weight * sample.value);
		sample.nested = 0;
	}
	has_value = has_value && add_value(thread, &row->totals[v], sample);
	if (RARELY(process.plan.budget) && has_value && frame->weight > 1)
		sampling_add(thread, frame, v, sample);
	if (place.careful && has_value && row->shares && has_given(frame))
		add_share((struct share *)shared(row->shares) + v, sample.value, frame);
	if (!is_own(place) && !frame->revived)
		below->values[v].nested +=
			has_value && nests ? (int64_t)sample.value : sample.nested;
	return has_value;
}

INLINE void end_frame(struct thread *thread, struct place place, uint32_t depth, bool cut_short)
{
	struct frame *frame = frame_at(thread, depth, place.values);

	if (place.careful && has_given(frame))
		judge_end(thread, frame, cut_short ? NULL : place.hit);
	struct hook_row *row = frame->row;
	uint32_t valid = frame->epoch == thread->epoch && !frame->revived && !place.unread
				 ? thread->valid
				 : 1;

	if (RARELY(place.unread && row))
		thread->now[0] = read_ticks();
	bool counts =
		row && (!place.careful || is_chosen(thread, frame, place.site, valid, cut_short));

	if (RARELY(depth < thread->depth))
		take_from_above(thread, depth, place.values);
	if (!end_value(thread, place, depth, 0, counts) && counts) {
		row->unmeasured[REASON_NO_ROOM]++;
		counts = false;
	}
	for (uint32_t v = 1; v < place.values; v++)
		end_value(thread, place, depth, v, counts && valid >> v & 1);
	if (RARELY(counts && (cut_short || frame->revived))) {
		row->cut_short += cut_short;
		row->unmeasured[REASON_UNWOUND] -= frame->revived;
	}
	if (RARELY(process.plan.budget) && counts && !is_own(place))
		sampling_learn(thread, frame);
	if (place.careful && frame->is_root)
		end_root(thread, frame);
	remove_frame(thread, depth, place.values);
}

/* Whether --skip and --where let a new call count, as far as is known. */
INLINE bool is_admitted(struct thread *thread, struct place place)
{
	const struct hook_site *site = place.site;
	/* A trace's tree has all calls, also those of targets. */
	bool is_filtered = !place.careful || !process.plan.inner_calls || !is_inside(thread);

	if (site->formula) {
		given_begin(&thread->begun, site->formula);
		enum verdict verdict = work_out(thread, &thread->begun, PHASE_ENTRY, place.hit);

		if (verdict < LEFT_OUT && is_filtered) {
			thread->owner->left_out[verdict]++;
			return false;
		}
	}
	return !place.careful || !is_filtered || site->flags & (SITE_CALLEE | SITE_CALIBRATION) ||
	       is_past_skip(&process.run_counters->calls, process.plan.skip, atomic_fetch_and_add);
}

/* Puts back a frame that was given up for unwound, and turns out to have been on another fiber. */
INLINE uint32_t unpark(struct thread *thread, struct frame *parked)
{
	if (!can_push(thread))
		return 0;
	struct frame *frame = frame_at(thread, ++thread->depth, process.plan.values);

	__builtin_memcpy(frame, parked, frame_size(process.plan.values));
	parked->position = 0;
	thread->sampler.has_fibers = frame->revived = true;
	return thread->depth;
}

/* Has a frame end with the one that carries on from its tail call. */
INLINE void link_to(struct frame *jumped, struct frame *next)
{
	jumped->function = FUNCTION_IN_CHAIN | jumped->links;
	next->links = jumped->links + 1;
}

#pragma GCC visibility push(hidden)

/* passes.c: those that return a frame have opened it. */
struct frame *pass_mark(struct thread *thread, struct place place);
struct frame *pass_span(struct thread *thread, struct place place);
/* At the entry of the first of a span's two functions, and at the return of the second. */
struct frame *pair_begin(struct thread *thread, struct place place);
void pair_end(struct thread *thread, struct place place, uint32_t target);

#pragma GCC visibility pop
