/* The programs on perf events. */

#include "lib/calls.h"
#include "lib/places.h"
#include "lib/user_stacks.h"

/* The page on which the kernel steps probed instructions, and to which uretprobes return. */
static __always_inline bool is_uprobe_page(__u64 address)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 page = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);

	return page && address - page < settings.page_size;
}

/* The first use of that page faults, in the middle of a call that is not to blame. */
SEC("perf_event")
int on_page_fault(struct bpf_perf_event_data *ctx)
{
	struct thread *thread = thread_of(bpf_get_current_task());

	if (thread && is_uprobe_page(ctx->addr))
		EACH_EVENT (v)
			thread->values[v].offset += settings.faults >> v & 1;
	return 0;
}

/* The innermost target that the current thread is in, or NO_TARGET. */
static __always_inline __u32 current_target(bool in_kernel)
{
	struct thread *thread = thread_of(bpf_get_current_task());
	__u64 position = USER_REGISTER(sp);
	const struct stack *stack;

	if (!thread)
		return NO_TARGET;
	stack = &thread->stack;
	if (settings.go && thread->runs_go && !depth_of(stack)) {
		struct owner key = { user_register((__u64)&GOROUTINE((struct pt_regs *)0)),
				     stack->owner.process };

		stack = bpf_map_lookup_elem(&goroutines, &key);
		if (!stack || !on_goroutine(key.address, &position))
			return NO_TARGET;
	}
	if (!depth_of(stack))
		return thread->spans ? thread->span_target : NO_TARGET;
	if (stack->top.level >= LEVEL_KERNEL)
		return in_kernel ? stack->top.target : NO_TARGET;
	/* Calls that were unwound stay on the stack until the next probe. */
	if (position > stack->outermost && user_level(position) == LEVEL_USER)
		return NO_TARGET;
	return stack->top.target;
}

SEC("perf_event")
int on_occurrence(struct bpf_perf_event_data *ctx)
{
	struct event_record record = { RECORD_EVENT, .origin.target = NO_TARGET };
	__u32 bank;

	if (!identify(&record.origin) || !counts_here())
		return 0;
	record.ip = ctx->regs.ip;
	record.address = ctx->addr;
	if (settings.inside_only) {
		record.origin.target = current_target((__s64)record.ip < 0);
		if (record.origin.target == NO_TARGET || is_uprobe_page(record.address))
			return 0;
	}
	if (settings.every > 1 && (fetch_add(&status.occurrences, 1) + 1) % settings.every)
		return 0;
	record.origin.time = bpf_ktime_get_ns();
	stamp(&record.origin);
	bank = open_bank();
	if (ONCE(control.counting))
		send(&record, sizeof(record));
	close_bank(bank);
	return 0;
}

/* While the reader lags, fewer samples are sent, and each stands for more. */
static __always_inline void send_sample(struct bpf_perf_event_data *ctx, const struct origin *who)
{
	struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());
	struct place_record *record = begin_place(RECORD_SAMPLE, who->pid, who->tid);

	if (!cpu || !record)
		return;
	cpu->owed += ctx->sample_period;
	if (!record->has_stack)
		return;
	/* After a long lag, no one sample is to get it all. */
	record->amount = ctx->sample_period + (cpu->owed - ctx->sample_period + 7) / 8;
	cpu->owed -= record->amount;
	send_place(ctx, record, USER_REGISTER(sp) + ONCE(control.sends_samples));
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	struct origin who = {};
	struct sample_key key;
	__u64 *count, none = 0;
	bool idle = !bpf_get_current_pid_tgid();

	if (idle || !identify(&who) || !counts_here())
		return 0;
	if (ONCE(control.sends_samples))
		send_sample(ctx, &who);
	if (settings.only_stacks)
		return 0;
	key.ip = ctx->regs.ip;
	key.pid = (__s64)key.ip < 0 ? 0 : who.pid;
	key.bank = open_bank();
	bpf_map_update_elem(&samples, &key, &none, BPF_NOEXIST);
	count = bpf_map_lookup_elem(&samples, &key);
	if (count)
		ADD(*count, 1);
	else
		ADD(status.lost, 1);
	close_bank(key.bank);
	return 0;
}

SEC("perf_event")
int on_running(struct bpf_perf_event_data *ctx)
{
	struct thread *thread = thread_of(bpf_get_current_task());

	if (is_in_call(thread) && !ONCE(thread->busy) && !is_uprobe_page(USER_REGISTER(ip)))
		send_place(ctx,
			   begin_place(RECORD_SAMPLE, thread->pid,
				       waiter_id(thread, thread->goroutine)),
			   stack_limit(thread));
	return 0;
}

SEC("perf_event")
int on_branch_stack(struct bpf_perf_event_data *ctx)
{
	struct branch_stack_record *record;
	struct origin who = {};
	long size;

	if (!identify(&who) || !counts_here())
		return 0;
	record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record) {
		ADD(status.lost, 1);
		return 0;
	}
	size = bpf_read_branch_records(ctx, record->branches, sizeof(record->branches), 0);
	record->count = size > 0 ? (__u64)size / sizeof(struct hardware_branch) : 0;
	record->type = RECORD_BRANCH_STACK;
	record->origin = who;
	record->origin.time = bpf_ktime_get_ns();
	stamp(&record->origin);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}
