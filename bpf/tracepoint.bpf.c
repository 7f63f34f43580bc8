/* The programs for tracepoints, which are the ends of spans. */

#include "lib/spans.h"

enum {
	HANDLED_BITS = 16,
	SYSTEM_CALL_HEADER = 16 /* bytes before the arguments, in the record of one */
};

/*
 * A span with a key belongs to no thread, and mostly ends in an interrupt. That can land in a
 * handler of the current thread, so this takes one of the CPU's own states.
 */
static __always_inline struct thread *borrow_context(const struct site *site, __u64 position)
{
	__u32 index = bpf_get_smp_processor_id() * CONTEXTS_PER_CPU;
	struct thread *context = NULL;
	struct origin who = {};

	if ((site->flags & SITE_ENTER || settings.trace) && !identify(&who) &&
	    site->flags & SITE_ENTER && (settings.members_only || !is_in_interrupt(position)))
		return NULL;
	for (int i = 0; !context && i < CONTEXTS_PER_CPU; i++) {
		context = element(&contexts, index++);
		if (context && COMPARE_AND_SWAP(&context->borrowers, 0, 1))
			context = NULL;
	}
	if (!context) {
		if (site->flags & SITE_ENTER && counts_here())
			refuse_call(site->target, REASON_MISSED);
		return NULL;
	}
	context->pid = who.pid;
	context->tid = who.tid;
	context->stack.owner.address = index;
	return context;
}

/* The verifier takes only offsets that are in the instruction. */
#define ARGUMENT_AT(word)                                                                          \
	case word:                                                                                 \
		asm volatile("%0 = *(u64 *)(%1 + " #word " * 8)" : "=r"(value) : "r"(ctx));        \
		break

static __always_inline __u64 argument_at(void *ctx, __u32 word)
{
	__u64 value = 0;

	switch (word) {
		ARGUMENT_AT(0);
		ARGUMENT_AT(1);
		ARGUMENT_AT(2);
		ARGUMENT_AT(3);
	}
	return value;
}

/* `position` is the context's address, on the kernel's stack. `key_word` is as a slot has it. */
static __always_inline int handle_tracepoint(void *ctx, __u64 position, void *arguments,
					     __u32 index, __u32 key_word)
{
	const struct site *site = element(&sites, index);
	struct thread *thread;
	int wants_stack = false;

	if (!site || !site->flags)
		return 0;
	thread = is_keyed(site) ? borrow_context(site, position) : claim_thread(site);
	if (!thread)
		return 0;
	thread->hit.position = position;
	thread->hit.level = LEVEL_KERNEL;
	note_context(thread, site, position);
	if (key_word < KEY_WORDS) {
		thread->hit.site = index;
		thread->found.exist = thread->found.decides = false;
		thread->found.has_key = true;
		thread->found.key = argument_at(ctx, key_word);
	} else {
		read_site(thread, site, index, arguments);
	}
	if (!is_keyed(site))
		thread->hit.shared = !count_trap(thread, 0, 0, site->trap);
	position = thread->own ? 1 : pair_position(thread, site, site->flags & SITE_ENTER);
	if (!is_keyed(site))
		begin_trap(thread, &thread->stack, site->trap);
	if (site->flags & SITE_ENTER)
		open_span(thread, site, position);
	else
		wants_stack = close_span(thread, site, position, ENDS_BEFORE, site->trap);
	release_thread(ctx, thread, wants_stack);
	ONCE(thread->borrowers) = 0;
	return 0;
}

/* Those of single system calls are not raw ones. */
SEC("tracepoint")
int on_system_call(void *record)
{
	return handle_tracepoint(record, as_number(record),
				 (void *)as_number(record) + SYSTEM_CALL_HEADER,
				 bpf_get_attach_cookie(record), KEY_WORDS);
}

/*
 * Of each hit that has been handled and has programs still to come: its arguments' address, plus
 * the place in the chain of the last that ran. A mark is left behind if the rest are skipped.
 */
static __u64 handled[1 << HANDLED_BITS];

/*
 * The kernel skips a program that is already running on the CPU: in the code that an interrupt
 * has landed in or, from Linux 7.0, in a task that has been preempted. So each site has a chain
 * of programs, of which the first to run handles the hit.
 */
static __always_inline int run_in_chain(void *ctx, __u32 slot)
{
	const volatile struct tracepoint_slot *own = &settings.tracepoint_slots[slot];
	__u64 hit = as_number(ctx),
	      *mark = &handled[hit * 0x9e3779b97f4a7c15 >> (64 - HANDLED_BITS)];

	if (!own->link || ONCE(*mark) - hit >= own->link) {
		if (own->link)
			ADD(status.stood_in[(slot - own->link) % TRACEPOINT_SLOTS], 1);
		handle_tracepoint(ctx, hit, ctx, own->site, own->key_word);
	}
	ONCE(*mark) = own->is_last ? 0 : hit + own->link;
	return 0;
}

/* Raw tracepoints have no cookies before Linux 6.10, so each slot has a program of its own. */
#define TRACEPOINT(high, low)                                                                      \
	SEC("raw_tp")                                                                              \
	int on_tracepoint_##high##low(void *ctx)                                                   \
	{                                                                                          \
		return run_in_chain(ctx, (high)*8 + (low));                                        \
	}

/* clang-format off */
#define EIGHT_TRACEPOINTS(high) \
	TRACEPOINT(high, 0) TRACEPOINT(high, 1) TRACEPOINT(high, 2) TRACEPOINT(high, 3) \
	TRACEPOINT(high, 4) TRACEPOINT(high, 5) TRACEPOINT(high, 6) TRACEPOINT(high, 7)
/* clang-format on */

EIGHT_TRACEPOINTS(0)
EIGHT_TRACEPOINTS(1)
EIGHT_TRACEPOINTS(2)
EIGHT_TRACEPOINTS(3)
