/* The program that the kernel runs for each of its tasks, when funcstat asks. */

#include "lib/places.h"

static __always_inline bool is_counted(__u32 key)
{
	__u32 *state = element(&members, key);

	return state && *state == MEMBER_COUNTED;
}

/* One that is still on a CPU may yet change its mind. */
static __always_inline bool is_blocked(struct task_struct *task)
{
	return task->__state && !(bpf_core_field_exists(task->on_cpu) && task->on_cpu);
}

/*
 * Begins the block of a thread that was off its CPU before the run, and gives its record. The user
 * stack is in another address space, so the loader reads that.
 */
SEC("iter/task")
int list_blocked(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct place_record *record;
	struct thread *thread;

	if (!task || task->flags & (PF_EXITING | PF_KTHREAD))
		return 0;
	__u64 address = as_number(task);
	__u32 pid = visible_pid((void *)address), tid = visible_id(address);

	if (!is_counted(pid) && !is_counted(tid | MEMBER_THREAD))
		return 0;
	thread = thread_of(address) ?: new_thread(address, pid, tid);
	record = element(&places, settings.cpus * 2);
	if (!thread || !record) {
		ADD(status.lost_places, 1);
		return 0;
	}
	thread->stack.owner.process = task->tgid;
	record->type = RECORD_BLOCK;
	record->pid = pid;
	record->tid = tid;
	record->has_stack = true;
	record->stack.kernel_size =
		bpf_get_task_stack(task, record->stack.kernel, sizeof(record->stack.kernel), 0);
	copy_registers(&record->stack, task);
	record->time = bpf_ktime_get_ns();
	/* If the buffer is full, the kernel comes back with this task. */
	if (!is_blocked(task) || thread->schedule.away.time ||
	    bpf_seq_write(ctx->meta->seq, record, offsetof(struct place_record, stack.user)))
		return 0;
	thread->schedule.blocked = true;
	thread->schedule.away.time = record->time;
	return 0;
}
