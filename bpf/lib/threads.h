/* Whose calls count, and the state kept for each such thread. */
#pragma once

#include "state.h"

/*
 * funcstat itself, as the kernel sees it. Were it static, clang would split it and spoil its BTF.
 */
struct {
	__u64 task, namespace;
	__u32 tgid, level;
} self = {};

enum {
	PF_FORKNOEXEC = 0x40
};

static const struct thread blank_thread;

static __always_inline struct upid *number_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* A task's id in funcstat's pid namespace, or 0 if it has none there. */
GLOBAL int visible_id(__u64 address)
{
	struct task_struct *task = (void *)address;
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = number_at(pid, self.level);

	if (BPF_CORE_READ(pid, level) < self.level ||
	    (__u64)BPF_CORE_READ(number, ns) != self.namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return visible_id((__u64)BPF_CORE_READ(task, group_leader));
}

/* Whether the current process has come through an exec, which the kernel may not have told us. */
GLOBAL int is_past_exec(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return !(BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC) &&
	       !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* The key is one of the current thread's. */
static __always_inline bool is_member(__u32 key)
{
	__u32 *state = element(&members, key);

	return state && (*state == MEMBER_COUNTED || is_past_exec());
}

/* Fills in the current thread's ids, and tells whether the user asked for its calls. */
GLOBAL int identify(struct origin *who)
{
	__u64 ids = bpf_get_current_pid_tgid();

	if (!who || ids >> 32 == self.tgid)
		return false;
	who->pid = ids >> 32;
	who->tid = ids;
	if (self.level) {
		who->pid = visible_pid((void *)bpf_get_current_task());
		who->tid = visible_id(bpf_get_current_task());
	}
	return !settings.members_only || is_member(who->pid) || is_member(who->tid | MEMBER_THREAD);
}

/* The filters whose answer can change during a thread's life. */
static __always_inline bool counts_here(void)
{
	if (settings.some_cpus) {
		struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());

		if (!cpu || !cpu->selected)
			return false;
	}
	if (settings.one_cgroup && bpf_current_task_under_cgroup(&cgroup, 0) != 1)
		return false;
	return ONCE(control.counting);
}

static __always_inline struct thread *thread_of(__u64 task)
{
	return bpf_map_lookup_elem(&threads, &task);
}

static __always_inline struct thread *new_thread(__u64 task, __u32 pid, __u32 tid)
{
	struct thread *thread;

	if (bpf_map_update_elem(&threads, &task, &blank_thread, BPF_NOEXIST))
		return NULL;
	thread = thread_of(task);
	if (!thread)
		return NULL;
	thread->pid = pid;
	thread->tid = tid;
	thread->stack.owner.address = task;
	thread->stack.owner.process = bpf_get_current_pid_tgid() >> 32;
	return thread;
}
