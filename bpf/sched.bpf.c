/*
 * The programs that follow threads as they are born, switched, replaced and ended.
 *
 * From Linux 7.0 those of exec and exit can be preempted, and the kernel then skips them for other
 * tasks of that CPU. So whose calls count never rests on them alone. The others run with
 * preemption off.
 */

#include "lib/calls.h"
#include "lib/places.h"

enum {
	SIGNAL_GROUP_EXIT = 4,
	SIGTRAP = 5,
	SIGNAL_MASK = 0x7f /* of an exit code */
};

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *ctx)
{
	struct thread *thread = thread_of(ctx->args[1]);

	if (thread && (depth_of(&thread->stack) || thread->runs_go || thread->spans))
		pause_thread(thread);
	if (settings.explains && is_in_call(thread))
		leave_cpu(ctx, thread, ctx->args[0], (void *)ctx->args[2]);
	if (settings.inner_size && is_in_call(thread) && stack_in_use(thread)->log.open)
		leave_cpu_in_tree(ctx, thread, ctx->args[0]);
	if (settings.blocks)
		follow_block(ctx, thread, ctx->args[0]);
	thread = thread_of(ctx->args[2]);
	if (FOLLOWS_WAITS && thread && thread->schedule.away.time)
		return_to_cpu(thread, (void *)ctx->args[1]);
	if (thread && thread->off_cpu)
		resume_thread(thread);
	return 0;
}

/* This tracepoint runs in the waker's context. */
SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args *ctx)
{
	struct thread *thread = thread_of(ctx->args[0]);

	if (settings.blocks ? !thread || !thread->schedule.away.time : !is_in_call(thread))
		return 0;
	thread->schedule.woken_at = bpf_ktime_get_ns();
	thread->schedule.away.waker.tid = 0;
	if (!settings.explains || !has_preempt_count() || is_in_interrupt(as_number(ctx)))
		return 0;
	name_task(&thread->schedule.away.waker, (void *)bpf_get_current_task());
	send_waker(ctx, thread);
	return 0;
}

/*
 * The program above runs as the outgoing task, and a kernel may skip it. This one runs a moment
 * later as the incoming task, too late only for the events that count the switch itself.
 */
SEC("raw_tp/sched_exit_tp")
int on_switched_in(void)
{
	struct thread *thread = thread_of(bpf_get_current_task());

	if (FOLLOWS_WAITS && thread && thread->schedule.away.time)
		return_to_cpu(thread, NULL);
	if (!thread || !thread->off_cpu)
		return 0;
	resume_thread(thread);
	EACH_EVENT (v)
		if (settings.switches >> v & 1)
			thread->values[v].broken_at = thread->tick + 1;
	return 0;
}

/* It runs as the parent, before the child can. A member with the child's id is a stale one. */
SEC("raw_tp/sched_wakeup_new")
int on_fork(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *parent = (void *)bpf_get_current_task(), *child = (void *)ctx->args[0];
	__u32 state = MEMBER_COUNTED, id = visible_id((__u64)child), thread = id | MEMBER_THREAD;

	bpf_map_delete_elem(&members, &thread);
	if (BPF_CORE_READ(child, tgid) == BPF_CORE_READ(parent, tgid))
		return 0;
	bool of_member = is_member(visible_pid(parent));

	if (of_member && settings.inherit && !bpf_map_update_elem(&members, &id, &state, BPF_ANY))
		return 0;
	if (of_member)
		ADD(status.unfollowed, 1);
	if (!bpf_map_delete_elem(&members, &id))
		ADD(status.exited, 1);
	return 0;
}

/* The thread's user code is gone. With `kernel_too`, so is the rest. */
static __always_inline void end_calls(struct thread *thread, bool kernel_too)
{
	if (ONCE(thread->busy) || (!kernel_too && thread->stack.top.level >= LEVEL_KERNEL))
		return;
	ONCE(thread->busy) = true;
	drop_left_calls(thread, &thread->stack, NULL);
	ONCE(thread->busy) = false;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 task = bpf_get_current_task();
	struct thread *thread = thread_of(task);
	__u32 pid = visible_pid((void *)task);
	__u32 *state = element(&members, pid);

	if (state)
		*state = MEMBER_COUNTED;
	/* The tracepoint's second argument is the thread's id before the exec. */
	if (state && (__u32)ctx->args[1] != (__u32)bpf_get_current_pid_tgid()) {
		status.reborn_at = bpf_ktime_get_ns();
		ADD(status.reborn, 1);
	}
	if (thread) {
		thread->tid = pid;
		thread->runs_go = false;
		thread->cgo.g = thread->goroutine = 0;
		end_calls(thread, false);
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct thread *thread = thread_of((__u64)task);
	__u32 key;

	if (thread)
		end_calls(thread, true);
	if (!settings.members_only)
		return 0;
	/* The kernel reuses ids, so forget this one. */
	key = visible_id((__u64)task) | MEMBER_THREAD;
	bpf_map_delete_elem(&members, &key);
	key = visible_pid(task);
	if (BPF_CORE_READ(task, signal, live.counter)) {
		if (task == BPF_CORE_READ(task, group_leader) &&
		    !(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT) && is_member(key))
			ADD(status.leaderless, 1);
	} else if (!bpf_map_delete_elem(&members, &key)) {
		ADD(status.exited, 1);
		if ((BPF_CORE_READ(task, exit_code) & SIGNAL_MASK) == SIGTRAP)
			ADD(status.trapped, 1);
	}
	return 0;
}

/* A task runs kernel functions after its exit tracepoint, so its state lasts until here. */
SEC("raw_tp/sched_process_free")
int on_free(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 task = ctx->args[0];
	struct thread *thread = thread_of(task);

	if (thread) {
		end_calls(thread, true);
		if (settings.inner_size) {
			close_log(thread, &thread->stack, false);
			forget_kept_chunk(thread);
		}
		bpf_map_delete_elem(&threads, &task);
		if (settings.formulas)
			bpf_map_delete_elem(&scratches, &task);
		if (settings.probes_branches)
			bpf_map_delete_elem(&last_ways, &task);
	}
	return 0;
}

/* Run once, by the loader, from the thread that calibrates. */
SEC("raw_tp")
int introduce(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct thread *thread;
	struct upid *number;

	self.task = (__u64)task;
	self.tgid = bpf_get_current_pid_tgid() >> 32;
	self.level = BPF_CORE_READ(pid, level);
	number = number_at(pid, self.level);
	self.namespace = (__u64)BPF_CORE_READ(number, ns);

	thread = new_thread(self.task, 0, 0);
	if (!thread)
		return 1;
	thread->own = true;
	return 0;
}
