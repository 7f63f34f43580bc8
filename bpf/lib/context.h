/* Whose work a kernel hit is: that of the current task, or of an interrupt, which is nobody's. */
#pragma once

#include "state.h"

/* The fields of preempt_count. */
enum {
	SERVING_SOFTIRQ = 1 << 8,
	HARDIRQ_BITS = 4, /* from settings.hardirq_shift on. Those of NMIs follow */
	HARDIRQ_MASK = (1 << HARDIRQ_BITS) - 1,
	NMI_MASK = 7,
};

static __always_inline __u32 kernel_level(__u64 position)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return position - (__u64)task->stack < settings.kernel_stack_size ? LEVEL_KERNEL
									  : LEVEL_INTERRUPT;
}

/*
 * The verifier allows no arithmetic on a pointer, but takes the distance between two for a number.
 * So it does what is read back from a map.
 */
static __always_inline __u64 as_number(void *pointer)
{
	static __u64 origin;
	void *base = &origin;

	if (!ONCE(origin))
		ONCE(origin) = (__u64)base;
	asm volatile("%0 -= %1" : "+r"(pointer) : "r"(base));
	return (__u64)pointer + ONCE(origin);
}

#ifdef __TARGET_ARCH_x86

static __always_inline bool has_preempt_count(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return settings.preempt_count && bpf_core_field_exists(task->se.cfs_rq);
}

/* A task's run queue leads to its CPU's variables, with no address from kallsyms. */
static __always_inline __u32 read_preempt_count(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 count = 0;
	__u64 run_queue;

	if (has_preempt_count() &&
	    !bpf_core_read(&run_queue, sizeof(run_queue), &task->se.cfs_rq->rq))
		bpf_probe_read_kernel(&count, sizeof(count),
				      (void *)run_queue + settings.preempt_count);
	return count;
}

#else

#define has_preempt_count() true

static __always_inline __u32 read_preempt_count(void)
{
	return ((struct task_struct *)bpf_get_current_task_btf())->thread_info.preempt_count;
}

#endif

/*
 * An interrupt has a stack of its own, unless on x86 it came in user code. A kprobe's breakpoint
 * counts there as both an NMI and a hard interrupt.
 */
GLOBAL int is_in_interrupt(__u64 position)
{
	__u32 count;

	if (kernel_level(position) == LEVEL_INTERRUPT)
		return true;
	count = read_preempt_count();
	if (count & SERVING_SOFTIRQ)
		return true;
	count >>= settings.hardirq_shift;
	return settings.hardirq_shift &&
	       (count & HARDIRQ_MASK) > (count >> HARDIRQ_BITS & NMI_MASK);
}

/* The inner calls of a trace belong to whoever their root does. */
static __always_inline void note_context(struct thread *thread, const struct site *site,
					 __u64 position)
{
	if (settings.asks_whose && !(settings.inner_size && site->flags & SITE_CALLEE))
		thread->hit.in_interrupt = !thread->own && is_in_interrupt(position);
}

static __always_inline __u32 pid_of(const struct thread *thread)
{
	return thread->hit.in_interrupt ? 0 : thread->pid;
}

static __always_inline __u32 tid_of(const struct thread *thread)
{
	return thread->hit.in_interrupt ? 0 : thread->tid;
}

static __always_inline void current_comm(void *to, bool in_interrupt)
{
	static const char nobody[COMM_SIZE] = "[interrupt]";

	if (in_interrupt)
		bpf_probe_read_kernel(to, COMM_SIZE, nobody);
	else
		bpf_get_current_comm(to, COMM_SIZE);
}
