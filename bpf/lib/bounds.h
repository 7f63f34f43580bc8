/* Spans from the entry of one function to the return of another. */
#pragma once

#include "spans.h"

/* To be called once enter() has opened a frame. */
static __always_inline void pass_first_entry(struct thread *thread, const struct site *site)
{
	struct frame *top = &thread->stack.top;

	if (!settings.bounds || !(top->flags & SITE_BEGINS) ||
	    !open_span(thread, site, pair_position(thread, site, true)) || !settings.tree ||
	    thread->span_depth != depth_of(&thread->stack))
		return;
	/* The span goes on after this call, and is around what it calls too. */
	top->row = thread->span_row;
	thread->span_depth--;
}

/* The span has been going on since the function's entry. */
static __always_inline void pass_first_return(struct thread *thread)
{
	const struct site *entry = element(&sites, thread->first.site);
	struct frame *frame;
	struct owner key;

	thread->first.waits = false;
	if (!entry)
		return;
	thread->hit.site = thread->first.site;
	recall(thread, thread->first.given, thread->first.site,
	       RECALL_FIRST_RETURN | (how_it_ended(thread) & RECALL_BLIND));
	key = span_key(entry, thread->found.key);
	if (!open_span(thread, entry, key.address) || !(frame = bpf_map_lookup_elem(&spans, &key)))
		return;
	frame->values[0].start = thread->first.start;
	frame->values[0].probes -= thread->first.probes + thread->values[0].spending;
}

/* To be called after leave(). Returns true if a record waits for its stack. */
static __always_inline int pass_returns(struct thread *thread, const struct site *exit,
					int wants_stack)
{
	const struct site *entry;

	if (!settings.bounds)
		return wants_stack;
	if (settings.formulas && thread->first.waits)
		pass_first_return(thread);
	if (!thread->last.waits || !(entry = element(&sites, thread->last.site)))
		return wants_stack;
	thread->last.waits = false;
	thread->found.decides = false;
	if (settings.formulas && entry->formula)
		recall(thread, thread->last.given, thread->last.site, how_it_ended(thread));
	return close_span(thread, entry, pair_position(thread, entry, false), ENDS_WITH,
			  exit->trap);
}
