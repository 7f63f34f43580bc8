/* The kernel types that bpf/ reads. CO-RE finds the real offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#if defined(__TARGET_ARCH_x86)
#include "x86.h"
#else
#include "arm64.h"
#endif

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
	__u64 addr;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	unsigned int flags;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct mm_struct {
	struct uprobes_state uprobes_state;
};

struct uprobe_task {
	unsigned int depth;
};

#ifdef __TARGET_ARCH_x86
struct thread_struct {
	unsigned long features;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};
#else
struct thread_info {
	__u64 preempt_count;
};
#endif

struct task_struct {
#ifdef __TARGET_ARCH_x86
	struct thread_struct thread;
	struct sched_entity se;
#else
	struct thread_info thread_info;
#endif
	unsigned int __state; // NOLINT(bugprone-reserved-identifier): the kernel's name
	void *stack;
	unsigned int flags;
	unsigned int on_cpu;
	struct mm_struct *mm;
	int pid;
	int tgid;
	int exit_code;
	unsigned in_execve : 1;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw;
	unsigned long nivcsw;
	char comm[16];
	struct signal_struct *signal;
	unsigned long sas_ss_sp;
	size_t sas_ss_size;
	struct uprobe_task *utask;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
