/* Rebuilds calls from a recorder's events, by the rules that calls.h has for frames. */
#include "runtime/hooks/recorder.h"

enum {
	SKIMMED_NS = 1 << 16 /* no call of this length is passed over */
};

/* Another stack, such as that of signals, seems to be far down. */
INLINE uint32_t below_root(const struct pairing *pairing, const struct hook_event *event)
{
	return pairing->root_stack - event->stack;
}

INLINE const struct hook_site *site_of(const struct hook_event *event)
{
	return &process.sites[(event->what & ~EVENT_GATED) >> EVENT_SITE_SHIFT];
}

/* Sums of these have the new calls in their low half, and from bit 31 on the gated events. */
INLINE uint64_t counts_of(const struct hook_event *event)
{
	return event->what & (EVENT_CALLS | EVENT_GATED);
}

static struct recorded_call *top_of(struct pairing *pairing)
{
	return &pairing->open[pairing->count - 1];
}

/* With no event, the call has been unwound. */
static void end_call(struct thread *thread, struct pairing *pairing, const struct hook_event *event,
		     int64_t spent)
{
	const struct recorded_call *call = &pairing->open[--pairing->count];
	uint64_t tick = process.plan.tick;

	if (call->hidden ||
	    (pairing->skims && !tier_of(ticks_to_ns(pairing->last - call->shown_start, tick))))
		return;
	struct call_record record = { .start = call->shown_start,
				      .end = pairing->last,
				      .row = call->target,
				      .valid = event != NULL,
				      .depth = call->depth,
				      .reason = event ? MEASURED : REASON_UNWOUND,
				      .role = ROLE_INNER,
				      .cut_short = event && site_of(event)->flags & SITE_CUT };

	if (event)
		record.values[0] =
			ticks_to_ns(net_value((int64_t)(event->ticks - call->start), 0,
					      process.plan.raw ? 0 : (spent - call->spent) / 16),
				    tick);
	if (pairing->skims)
		keep_inner(thread, &record, NULL);
	else
		send_record(thread, &record, NULL);
}

/* A function of 0 is wherever an indirect jump has led. */
static bool is_running_in(const struct recorded_call *call, const struct hook_site *site)
{
	return !call->function || call->function == site->function;
}

static void pass_entry(struct thread *thread, struct pairing *pairing,
		       const struct hook_event *event, int64_t spent)
{
	const struct hook_site *site = site_of(event);
	uint32_t below = below_root(pairing, event);
	struct recorded_call *top;

	while (pairing->count && (top = top_of(pairing))->below == below &&
	       !((top->jumped || top->again) && is_running_in(top, site)))
		end_call(thread, pairing, NULL, 0);
	if (!pairing->count)
		return;
	if (top->below == below && top->again) {
		top->again = false;
		top->part |= site->flags & SITE_PART;
		return;
	}
	if (site->flags & SITE_CALLEE && top->leaf && top->target != site->target)
		return;
	bool goes_on = site->flags & SITE_PART && top->target == site->target && !top->part;

	thread->inner.calls += !goes_on;
	if (pairing->count == HOOK_DEPTH)
		return;
	if (top->below == below)
		top->function = FUNCTION_IN_CHAIN;
	pairing->open[pairing->count++] = (struct recorded_call){ event->ticks,
								  pairing->last,
								  spent,
								  below,
								  site->function,
								  site->target,
								  top->depth + !goes_on,
								  .part = site->flags & SITE_PART,
								  .leaf = site->flags & SITE_LEAF,
								  .hidden = goes_on };
}

static bool is_return(const struct hook_event *event)
{
	const struct hook_site *site = site_of(event);

	return !(event->what & EVENT_JUMPS) && !(site->flags & (SITE_ENTER | SITE_AGAIN)) &&
	       (site->indirect || !site->goes_to);
}

static void pass_exit(struct thread *thread, struct pairing *pairing,
		      const struct hook_event *event, int64_t spent)
{
	const struct hook_site *site = site_of(event);
	uint32_t below = below_root(pairing, event);
	struct recorded_call *top = top_of(pairing);

	if (top->below != below || !is_running_in(top, site))
		return;
	if (site->flags & SITE_AGAIN) {
		top->again = true;
	} else if (!is_return(event)) {
		top->jumped = true;
		top->function = site->indirect ? 0 : site->goes_to;
	} else {
		/* So do those that have tail-called it. */
		while (pairing->count && top_of(pairing)->below == below)
			end_call(thread, pairing, event, spent);
	}
}

static void pair(struct thread *thread, struct pairing *pairing, const struct hook_event *event)
{
	int64_t cost = pairing->costs[!!(event->what & EVENT_GATED)],
		spent = pairing->spent + cost / 2;
	/* funcstat orders calls by their starts, so those are a nanosecond apart at least. */
	uint64_t earliest = pairing->last + (1ULL << 32) / process.plan.tick + 1;

	pairing->spent += cost;
	/* One from before the root is a leftover: a handler has jumped out of its trampoline. */
	if (event->what & EVENT_STAYS || event->ticks < pairing->open[0].start)
		return;
	while (pairing->count && top_of(pairing)->below > below_root(pairing, event))
		end_call(thread, pairing, NULL, 0);
	pairing->last = event->ticks > earliest ? event->ticks : earliest;
	if (pairing->count)
		(site_of(event)->flags & SITE_ENTER ? pass_entry : pass_exit)(thread, pairing,
									      event, spent);
}

void pair_all(struct thread *thread, struct pairing *pairing, const struct hook_event *from,
	      const struct hook_event *to)
{
	while (from < to)
		pair(thread, pairing, from++);
}

void pair_none(struct thread *thread, struct pairing *pairing)
{
	while (pairing->count)
		end_call(thread, pairing, NULL, 0);
}

static void pass_over(struct thread *thread, struct pairing *pairing, int64_t events,
		      uint64_t counts)
{
	int64_t gated = (int64_t)(counts / EVENT_GATED);

	thread->inner.calls += counts % EVENT_GATED;
	pairing->spent += (events - gated) * pairing->costs[false] + gated * pairing->costs[true];
}

/*
 * Of events that are all under the top call, pairs those that begin the calls that are still open
 * after the last. Going backward, each of those is higher on the stack than any return since.
 */
// NOLINTNEXTLINE(bugprone-easily-swappable-parameters)
static void pair_open(struct thread *thread, struct pairing *pairing, const struct hook_event *from,
		      const struct hook_event *to, uint32_t highest, uint64_t counts)
{
	const struct hook_event *first = to;
	uint32_t level = UINT32_MAX;

	while (first > from && level >= highest) {
		struct hook_event *event = (struct hook_event *)--first;
		uint32_t below = below_root(pairing, event);

		counts -= counts_of(event);
		if (below <= level && !(event->what & EVENT_STAYS))
			level = below - is_return(event);
		/* The ring is done with it, so this marks it to be passed over. */
		if (below != level)
			event->what |= EVENT_STAYS;
	}
	pass_over(thread, pairing, first - from, counts);
	for (; first < to; first++) {
		if (first->what & EVENT_STAYS)
			pass_over(thread, pairing, 1, counts_of(first));
		else
			pair(thread, pairing, first);
	}
}

INLINE uint32_t least(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

/* Passes over the calls that both begin and end among these events. */
static void skim(struct thread *thread, struct pairing *pairing, const struct hook_event *from,
		 const struct hook_event *to)
{
	while (from < to && pairing->count) {
		uint32_t root = pairing->root_stack, top = top_of(pairing)->below,
			 highest = UINT32_MAX, below;
		const struct hook_event *event = from;
		uint64_t counts = 0;

		/* Four at a time, as this loop sees every event of a call that outgrows the ring.
		 */
		for (; event + 4 <= to; event += 4) {
			below = least(least(root - event[0].stack, root - event[1].stack),
				      least(root - event[2].stack, root - event[3].stack));
			if (below <= top)
				break;
			counts += counts_of(event) + counts_of(event + 1) + counts_of(event + 2) +
				  counts_of(event + 3);
			highest = least(highest, below);
		}
		for (; event < to && (below = root - event->stack) > top; event++) {
			counts += counts_of(event);
			highest = least(highest, below);
		}
		if (event == to) {
			pair_open(thread, pairing, from, to, highest, counts);
			return;
		}
		pass_over(thread, pairing, event - from, counts);
		pair(thread, pairing, event);
		from = event + 1;
	}
}

void pair_long(struct thread *thread, struct pairing *pairing, const struct hook_event *from,
	       const struct hook_event *to)
{
	uint64_t longest = ((uint64_t)SKIMMED_NS << 32) / process.plan.tick;

	for (const struct hook_event *end; from < to; from = end) {
		for (end = to; end - from > 1 && end[-1].ticks - from->ticks >= longest;)
			end = from + (end - from) / 2;
		skim(thread, pairing, from, end);
	}
}
