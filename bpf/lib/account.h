/* Ends a call: with its values, or under a reason. */
#pragma once

#include "results.h"
#include "stream.h"

/* Whether the run takes one more finished call. Only inside a bank. */
static __always_inline bool run_takes_call(void)
{
	return ONCE(control.counting) && takes_from_limit(&status.calls, settings.limit, fetch_add);
}

/* For what is counted beside the calls that -n asks for. */
static __always_inline bool run_goes_on(void)
{
	return ONCE(control.counting) && is_within_limit(&status.calls, settings.limit);
}

/* Tells a call's path from the others of its process. */
static __always_inline __u32 call_id(const struct frame *frame)
{
	return frame->values[0].start ^ frame->position >> 4 ^ frame->position >> 36;
}

static __always_inline void name_ended(struct thread *thread, const struct frame *frame)
{
	thread->ended.start = frame->values[0].start;
	thread->ended.row = frame->target;
	if (settings.paths) {
		thread->ended_path.id = call_id(frame);
		thread->ended_path.steps = frame->steps;
	}
}

static __always_inline __u32 slot_of(__u32 row, __u32 bank)
{
	return row * settings.banks + (settings.banks > 1 ? bank : 0);
}

GLOBAL int add_reason(__u32 slot, __u64 reason, __s64 calls)
{
	struct row_counts *row_counts = element(&counts_by_row, slot);

	if (!row_counts || reason >= REASONS)
		return 0;
	ADD(row_counts->unmeasured[reason], calls);
	row_counts->dirty = true;
	return 0;
}

/* Counts a call that has no values. Its record is the caller's to fill, or NULL for none. */
GLOBAL int count_unmeasured(struct thread *thread, __u32 row, __u32 reason)
{
	__u32 bank = open_bank();

	if (run_takes_call()) {
		add_reason(slot_of(row, bank), reason, 1);
		if (settings.trace && thread) {
			thread->ended.valid = thread->ended.cut_short = 0;
			thread->ended.reason = reason;
			trace_call(thread);
		} else if (settings.trace) {
			ADD(status.lost, 1);
		}
	}
	return close_bank(bank);
}

/* Counts a call that has a frame, and will have no values. */
static __always_inline void give_up(struct thread *thread, struct frame *frame, __u32 reason,
				    __u32 how)
{
	name_ended(thread, frame);
	if (settings.keeps_givens && frame->given)
		recall(thread, frame->given, frame->site, RECALL_EXIT | RECALL_BLIND | how);
	if (settings.keeps_givens && frame->pending) {
		count_left_out(VERDICT_UNDECIDED);
		change_entered(frame->row, -1);
	} else {
		count_unmeasured(thread, frame->row, reason);
	}
}

/* Counts a call whose entry cannot be followed. */
GLOBAL int refuse_call(__u32 target, __u32 reason)
{
	__u32 row = plain_row(target);

	count_entry(row);
	return count_unmeasured(NULL, row, reason);
}

static __always_inline const volatile struct cost *costs_of(__u64 entry, __u64 exit)
{
	return control.costs[entry % TRAP_SLOTS][exit % TRAP_SLOTS];
}

/*
 * A call that never slept, and ends on the CPU that calibration took, was preempted for all of it.
 */
GLOBAL int subtract_preemption(struct thread *thread, const struct frame *frame)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 length = ONCE(control.preemption.length);

	if (!thread || !frame || thread->own || frame->level == LEVEL_ANY ||
	    frame->sleeps != (__u32)task->nvcsw ||
	    control.preemption.cpu != bpf_get_smp_processor_id())
		return 0;
	EACH_VALUE (v) {
		if (!v || v == settings.off_cpu)
			thread->ended.values[v] = net_value(thread->ended.values[v], 0, length);
	}
	if (settings.explains && thread->schedule.of_ended.waiting)
		thread->schedule.of_ended.waiting -= length < thread->schedule.of_ended.waiting
							     ? length
							     : thread->schedule.of_ended.waiting;
	return 0;
}

/* Works out thread->ended from the last reading. `trap` is TRAPS if one probe saw both ends. */
GLOBAL int settle(struct thread *thread, const struct frame *frame, __u32 trap)
{
	const volatile struct cost *costs;
	__u64 valid = 1, same_thread;

	if (!thread || !frame)
		return 0;
	costs = costs_of(frame->trap, trap);
	same_thread = settings.values > 1 && frame->task == thread->stack.owner.address;
	EACH_VALUE (v) {
		__s64 value = thread->values[v].now - frame->values[v].start;
		__s64 per_instruction = v ? settings.instructions >> v & 1 : 0;
		__s64 passed =
			v ? per_instruction * frame->passed +
					(settings.branches >> v & frame->flags / SITE_ON_JUMP & 1)
			  : 0;

		if (!settings.subtract || thread->own)
			thread->ended.values[v] = net_value(value + passed, 0, 0);
		else if (trap == TRAPS)
			thread->ended.values[v] = per_instruction + passed;
		else
			thread->ended.values[v] =
				net_value(value + passed, costs[v].floor, frame->values[v].probes);
		/* broken_at < tick, without a branch for each event. */
		if (v)
			valid |= (same_thread & (thread->values[v].broken_at - frame->tick) >> 63)
				 << v;
	}
	if (settings.explains)
		thread->schedule.of_ended =
			(struct delays){ thread->schedule.so_far.waiting - frame->waiting,
					 thread->schedule.so_far.blocked - frame->blocked };
	if (settings.subtract && frame->values[0].start < ONCE(control.preemption.start))
		subtract_preemption(thread, frame);
	thread->ended.valid = valid;
	if (settings.trace) {
		thread->ended.reason = MEASURED;
		thread->ended.end = thread->values[0].now;
		name_ended(thread, frame);
	}
	if (thread->own) {
		EACH_VALUE (v) {
			status.calibration[v] = thread->ended.values[v];
			status.calibration_end[v] = thread->values[v].now;
		}
		status.calibration_valid = valid;
		status.calibration_calls++;
	}
	return 0;
}

GLOBAL int add_share(__u32 index, __u64 value, __u64 units)
{
	struct share *share = element(&shares, index);

	if (!share)
		return 0;
	ADD(share->sum, value);
	ADD(share->units, units);
	ADD(share->calls, 1);
	return 0;
}

static __always_inline int add_values(const struct thread *thread, const struct frame *frame,
				      __u32 slot, __u32 trap)
{
	struct row_counts *row_counts = element(&counts_by_row, slot);
	const volatile struct cost *costs;
	__s64 subtracted = settings.subtract && trap != TRAPS;

	if (!row_counts)
		return 0;
	costs = costs_of(frame->trap, trap);
	row_counts->dirty = true;
	if (thread->ended.cut_short)
		ADD(row_counts->cut_short, 1);
	if (frame->cold)
		ADD(row_counts->cold, frame->cold);
	EACH_VALUE (v) {
		__u64 value = thread->ended.values[v];

		if (settings.per && frame->units >= 0 && ONCE(thread->ended.valid) >> v & 1)
			add_share(slot * settings.values + v, value, frame->units);
		if ((ONCE(thread->ended.valid) >> v & 1) &&
		    !add_value(slot * settings.values + v, value, frame->values[v].nested,
			       costs[v].floor * subtracted, frame->values[v].probes) &&
		    v == 0)
			return add_reason(slot, REASON_NO_ROOM, 1);
	}
	return 0;
}

static __always_inline void count_below(__u32 slot)
{
	struct row_counts *row_counts = element(&counts_by_row, slot);

	if (!row_counts)
		return;
	ADD(row_counts->below, 1);
	row_counts->dirty = true;
}

/* A span is not on the stack of calls, so the row around it has to be told of its self. */
GLOBAL int nest_span(const struct thread *thread, const struct frame *frame, __u32 bank)
{
	if (!thread || !frame || frame->parent == NO_ROW)
		return 0;
	EACH_VALUE (v) {
		struct totals *around =
			element(&totals, slot_of(frame->parent, bank) * settings.values + v);

		if (around && ONCE(thread->ended.valid) >> v & 1)
			ADD(around->nested, thread->ended.values[v] - frame->values[v].nested);
	}
	return 0;
}

/* Counts thread->ended. Returns what trace_call() does. */
GLOBAL int count_measured(struct thread *thread, const struct frame *frame, __u32 trap)
{
	struct ended_call call;
	enum call_fate fate;
	__u32 bank, slot;
	int wants_stack = false;

	if (!thread || !frame)
		return false;
	bank = open_bank();
	slot = slot_of(frame->row, bank);
	call = (struct ended_call){ !settings.trace && !reaches_minimum(&thread->ended),
				    settings.tree && frame->flags & SITE_CALLEE, frame->revived };
	fate = thread->own		? CALL_MEASURED
	       : ONCE(control.counting) ? fate_of(call, &status.calls, settings.limit, fetch_add)
					: CALL_IGNORED;
	if (fate == CALL_BELOW_MIN) {
		/* It stays in its caller's self, as if it were not measured. */
		thread->ended.valid = 0;
		count_below(slot);
	} else if (fate == CALL_MEASURED) {
		if (frame->revived)
			add_reason(slot, REASON_UNWOUND, -1);
		add_values(thread, frame, slot, trap);
		if (settings.tree && settings.spans && frame->flags & SITE_SPAN)
			nest_span(thread, frame, bank);
		if (settings.trace)
			wants_stack = trace_call(thread);
	}
	close_bank(bank);
	return wants_stack;
}
