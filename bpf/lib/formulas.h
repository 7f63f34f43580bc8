/* Works out the expressions of a call, and keeps their values until it ends. */
#pragma once

#include "context.h"
#include "shortcuts.h"

/* Where the operations that read get their values. */
struct source {
	__u64 registers; /* or 0 if nothing can be read */
	__u32 pid;
	bool kernel, interrupt;
};

static const struct scratch blank_scratch;

static __always_inline bool is_kernel_address(const struct source *source, __u64 address)
{
	return source->kernel && (__s64)address < 0;
}

static __always_inline bool read_bytes(const struct source *source, void *to, __u32 size,
				       __u64 from)
{
	return !(is_kernel_address(source, from) ? bpf_probe_read_kernel(to, size, (void *)from)
						 : bpf_probe_read_user(to, size, (void *)from));
}

static __always_inline bool read_text(const struct source *source, struct given *given,
				      const struct operation *operation, __u64 from, __u64 *b)
{
	__u64 at = operation->at, last = operation->size - 1ULL, size, most = *b;
	char *to;

	if (at >= TEXT_POOL || last >= LARGEST_TEXT)
		return false;
	/* A compiler may check one copy and use another, so the verifier gets masks as well. */
	asm volatile("" : "+r"(at), "+r"(last));
	at %= TEXT_POOL;
	last %= LARGEST_TEXT;
	size = last + 1;
	to = given->texts + at;
	/* A read that fails fills its buffer with zeros. */
	bpf_probe_read_kernel(to, size, NULL);
	most = most < last ? most : last;
	asm volatile("" : "+r"(most));
	most %= LARGEST_TEXT;
	if (operation->code == OP_COMM)
		current_comm(to, source->interrupt);
	/* One with a length and no NUL may end where its page does. */
	if (most &&
	    (is_kernel_address(source, from)
		     ? bpf_probe_read_kernel_str(to, most + 1, (void *)from)
		     : bpf_probe_read_user_str(to, most + 1, (void *)from)) < 0 &&
	    !read_bytes(source, to, most, from))
		return false;
	*b = text_hash((const __u64 *)to, size);
	return true;
}

static __always_inline bool read_operand(const void *context, struct given *given,
					 const struct operation *operation, __u64 a, __u64 *b)
{
	const struct source *source = context;
	__u64 from = *b;

	if (!source->registers)
		return false;
	if (operation->code >= OP_COMM)
		return read_text(source, given, operation, a, b);
	*b = operation->code == OP_PROCESS ? source->pid : 0;
	if (operation->code == OP_PROCESS)
		return true;
	if (operation->code == OP_LOAD)
		return read_bytes(source, b, ((operation->size - 1) & 7) + 1, from);
	return !bpf_probe_read_kernel(b, sizeof(*b), (__u64 *)source->registers + operation->at);
}

GLOBAL int do_operation(struct given *given, const struct operation *operation, __u64 slot,
			__u64 registers, const struct thread *thread)
{
	if (given && operation && thread)
		operate(given, operation, slot, read_operand,
			&(struct source){ registers, pid_of(thread), thread->found.in_kernel,
					  thread->hit.in_interrupt });
	return 0;
}

/* Leaves what it finds in thread->found. With no registers, what this phase reads is unknown. */
GLOBAL int work_out(struct thread *thread, struct given *given, __u32 phase, __u64 registers)
{
	const struct formula *formula = given ? element(&formulas, given->formula) : NULL;

	if (!thread || !given || !formula)
		return 0;
	thread->found.in_kernel = formula->kernel;
	for (__u64 slot = 1; slot < SLOTS && slot < formula->count; slot++) {
		const struct operation *operation = &formula->operations[slot];
		/* All ones for this phase, without a branch for the verifier to follow. */
		__s64 now = (__s64)((operation->phase ^ phase) - 1ULL) >> 63;

		if (operation->phase >= phase)
			do_operation(given, operation, slot, registers & now, thread);
	}
	thread->found.label = given->slots[formula->label % SLOTS];
	thread->found.key = given->slots[formula->key % SLOTS];
	thread->found.has_key = is_known(given, formula->key);
	thread->found.units = units_of(formula, given);
	thread->found.verdict = verdict_of(formula, given, phase);
	thread->found.decides = formula->decides;
	return 0;
}

static __always_inline struct given *scratch_given(const struct thread *thread, bool at_end)
{
	__u64 task = thread->stack.owner.address;
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &task);

	if (!scratch) {
		bpf_map_update_elem(&scratches, &task, &blank_scratch, BPF_NOEXIST);
		scratch = bpf_map_lookup_elem(&scratches, &task);
	}
	return !scratch ? NULL : at_end ? &scratch->ended : &scratch->begun;
}

static __always_inline struct given *prepare_findings(struct thread *thread, bool at_end)
{
	thread->found = (struct findings){
		.units = -1, .verdict = VERDICT_UNDECIDED, .exist = true, .at_end = at_end
	};
	return scratch_given(thread, at_end);
}

GLOBAL int read_entry(struct thread *thread, const struct site *site)
{
	struct given *given =
		thread && site ? prepare_findings(thread, site->flags & SITE_CLOSE) : NULL;

	if (!thread || !site || !given)
		return 0;
	given_begin(given, site->formula);
	return work_out(thread, given, PHASE_ENTRY, thread->hit.registers);
}

/* What each program does first. */
static __always_inline void read_site(struct thread *thread, const struct site *site, __u32 index,
				      void *registers)
{
	thread->hit.site = index;
	if (!settings.formulas)
		return;
	/* Read back from a map, it is a number to the verifier. */
	ONCE(thread->hit.registers) = (__u64)registers;
	thread->found.exist = thread->found.decides = false;
	if (settings.shortcuts)
		thread->shortcut = 0;
	if (site->formula && !(settings.shortcuts && take_shortcut(thread, site)))
		read_entry(thread, site);
}

/* Gives a frame what has just been found. */
GLOBAL int keep_findings(struct thread *thread, struct frame *frame)
{
	struct given *given;
	__u64 id;

	if (!thread || !frame)
		return 0;
	frame->units = thread->found.units;
	frame->pending = thread->found.verdict == VERDICT_PENDING;
	if (!settings.keeps_givens || !(given = scratch_given(thread, false)))
		return 0;
	frame->given = id = scramble(thread->stack.owner.address) + ++thread->tick;
	bpf_map_update_elem(&givens, &id, given, BPF_ANY);
	return 0;
}

static __always_inline void begin_findings(struct thread *thread, struct frame *frame, bool wanted)
{
	if (!settings.formulas)
		return;
	frame->given = frame->pending = 0;
	frame->units = -1;
	if (wanted && thread->found.exist)
		keep_findings(thread, frame);
}

enum recall {
	RECALL_FIRST_RETURN = PHASE_FIRST_RETURN,
	RECALL_EXIT = PHASE_EXIT,
	RECALL_BLIND = 1 << 2, /* the result is not there to be read */
	RECALL_KEEP = 1 << 3,  /* it may be needed again */
};

/* Takes up the values that a call of that site began with, and works out the next phase. */
GLOBAL int recall(struct thread *thread, __u64 id, __u32 entry, __u32 how)
{
	const struct site *site = element(&sites, entry);
	struct given *given = thread ? prepare_findings(thread, how & RECALL_EXIT) : NULL, *kept;

	if (!thread || !given || !site)
		return 0;
	given_begin(given, site->formula);
	kept = bpf_map_lookup_elem(&givens, &id);
	if (kept)
		bpf_probe_read_kernel(given, sizeof(*given), kept);
	else
		work_out(thread, given, PHASE_ENTRY, 0);
	if (!(how & RECALL_KEEP))
		bpf_map_delete_elem(&givens, &id);
	return work_out(thread, given, how % RECALL_BLIND,
			how & RECALL_BLIND ? 0 : thread->hit.registers);
}

static __always_inline __u32 how_it_ended(const struct thread *thread)
{
	return RECALL_EXIT | thread->ended.cut_short * RECALL_BLIND;
}

static __always_inline void count_left_out(__u64 verdict)
{
	struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());

	if (cpu && ONCE(control.counting))
		ADD(cpu->left_out[verdict % LEFT_OUT], 1);
}

/* Whether --where lets the call count, as far as is known. */
static __always_inline bool is_admitted(const struct thread *thread)
{
	if (!settings.formulas || !thread->found.exist || thread->found.verdict >= LEFT_OUT)
		return true;
	count_left_out(thread->found.verdict);
	return false;
}
