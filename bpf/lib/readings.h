/* Turns per-CPU counters into per-thread ones, by taking out what passed while it was away. */
#pragma once

#include "state.h"

enum {
	MAX_ERRNO = 4095,
	READ_ATTEMPTS = 3,
};

/* No call that is open now will have a value for any event. */
GLOBAL int break_events(struct thread *thread)
{
	if (!thread)
		return 0;
	EACH_EVENT (v)
		thread->values[v].broken_at = thread->tick;
	return 0;
}

static __always_inline __u64 switch_count(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return ONCE(task->nvcsw) + ONCE(task->nivcsw);
}

/* The events are pinned, so one that has lost its place fails here rather than stand still. */
static __always_inline bool read_counter(__u32 v, struct bpf_perf_event_value *reading)
{
	__u64 index = v * settings.cpus + bpf_get_smp_processor_id();

	if (settings.has_read_value)
		return !bpf_perf_event_read_value(&counters, index, reading, sizeof(*reading));
	*reading = (struct bpf_perf_event_value){ bpf_perf_event_read(&counters, index) };
	return reading->counter < (__u64)-MAX_ERRNO;
}

static __always_inline __u64 read_event(struct thread *thread, __u32 v)
{
	struct bpf_perf_event_value reading;

	if (!read_counter(v, &reading)) {
		/* This includes the call that the reading was to open. */
		thread->values[v].broken_at = thread->tick + 1;
	} else if (reading.enabled - reading.running != thread->values[v].lag) {
		thread->values[v].lag = reading.enabled - reading.running;
		thread->values[v].broken_at = thread->tick;
	}
	return reading.counter - thread->values[v].offset;
}

/* An event that is off fails to be read. This catches one that has been off and is on again. */
GLOBAL int check_turn(struct thread *thread, __u64 last_broken)
{
	__u32 turn = ONCE(control.turn);

	if (!thread || thread->turn == turn)
		return 0;
	thread->turn = turn;
	EACH_EVENT (v)
		if (settings.turns >> v & 1)
			thread->values[v].broken_at = last_broken;
	return 0;
}

GLOBAL int read_events(struct thread *thread)
{
	if (!thread)
		return 0;
	if (settings.turns)
		check_turn(thread, thread->tick);
	EACH_EVENT (v)
		if (v != settings.stand_in)
			thread->values[v].now = v == settings.off_cpu ? thread->values[v].offset
								      : read_event(thread, v);
	if (settings.turns)
		check_turn(thread, thread->tick + 1);
	return 0;
}

/* The counter that stands in for cycles is the clock's own, so one reading gives both. */
static __always_inline void read_stand_in(struct thread *thread)
{
	typeof(*thread->values) *own =
		&thread->values[settings.stand_in < MAX_VALUES ? settings.stand_in : 0];
	__u64 ns = thread->values[0].now - own->offset;

	if (settings.stand_in)
		own->now = (ns >> 16) * settings.stand_in_rate +
			   ((ns & 0xffff) * settings.stand_in_rate >> 16);
}

/* These two count by the clock, and their `offset` is the time for which the thread was away. */
static __always_inline bool is_of_clock(__u32 v)
{
	return v == settings.off_cpu || v == settings.stand_in;
}

/* Time is read nearest to the function: last on the way in, first on the way out. */
GLOBAL int read_all(struct thread *thread, int entering)
{
	if (!thread)
		return 0;
	for (int i = 0; i < READ_ATTEMPTS; i++) {
		__u64 seen = ONCE(thread->switches), switches = switch_count();

		if (thread->off_cpu || (seen != switches && seen == ONCE(thread->switches))) {
			break_events(thread);
			thread->switches = switches;
		}
		if (!entering)
			thread->values[0].now = bpf_ktime_get_ns();
		if (settings.values > 1 + !!settings.stand_in)
			read_events(thread);
		if (entering)
			thread->values[0].now = bpf_ktime_get_ns();
		read_stand_in(thread);
		/* A handler can be preempted between a counter and its offset. */
		if (switches == switch_count())
			return 0;
	}
	thread->tick++;
	return break_events(thread);
}

static __always_inline void take_reading(struct thread *thread, int entering)
{
	if (settings.values == 1)
		thread->values[0].now = bpf_ktime_get_ns();
	else
		read_all(thread, entering);
}

static __always_inline void begin_values(struct thread *thread, struct frame *frame)
{
	__u64 last = thread->values[0].now, steps;

	frame->sleeps = ((struct task_struct *)bpf_get_current_task_btf())->nvcsw;
	take_reading(thread, true);
	if (settings.explains) {
		frame->waiting = thread->schedule.so_far.waiting;
		frame->blocked = thread->schedule.so_far.blocked;
	}
	steps = (thread->values[0].now - last) >> COLD_STEP_BITS;
	frame->cold = steps < COLD_STEPS ? steps : COLD_STEPS;
	if (settings.values > 1)
		frame->tick = ++thread->tick;
	EACH_VALUE (v)
		frame->values[v].start = thread->values[v].now;
}

static __always_inline void pause_thread(struct thread *thread)
{
	__u64 switches = switch_count();

	if (thread->off_cpu || thread->switches + 1 != switches)
		break_events(thread);
	thread->switches = switches;
	thread->off_cpu = true;
	EACH_EVENT (v)
		thread->values[v].paused =
			is_of_clock(v) ? bpf_ktime_get_ns() : read_event(thread, v);
}

static __always_inline void resume_thread(struct thread *thread)
{
	thread->off_cpu = false;
	EACH_EVENT (v) {
		struct bpf_perf_event_value reading;

		if (is_of_clock(v)) {
			thread->values[v].offset += bpf_ktime_get_ns() - thread->values[v].paused;
			continue;
		}
		if (!read_counter(v, &reading))
			thread->values[v].broken_at = thread->tick + 1;
		thread->values[v].offset = reading.counter - thread->values[v].paused;
		thread->values[v].lag = reading.enabled - reading.running;
	}
}
