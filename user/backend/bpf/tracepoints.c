/* Chooses the programs of tracepoints, and attaches them. */
#include "backend/bpf/tracepoints.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/bpf/links.h"
#include "binary/kallsyms.h"
#include "counter/counter.h"
#include "counter/tracepoint.h"
#include "support/diag.h"

enum {
	CHAIN = 3, /* programs on a site: for a task, and for a soft and a hard interrupt */
	MOST_SPANS = (TRACEPOINT_SLOTS - 2) / (2 * CHAIN), /* calibration takes two */
};

static struct bpf_program *program_of(const struct probes *probes, uint32_t slot)
{
	SCOPED char *name = formatted("on_tracepoint_%02o", slot);

	return bpf_object__find_program_by_name(probes->bpf->obj, name);
}

static uint8_t key_word_of(const struct probes *probes, const struct site *site)
{
	if (!site->formula)
		return KEY_WORDS;
	const struct formula *formula =
		&probes->plan->query->bindings.at[site->formula - 1].formula;
	const struct operation *only = &formula->operations[1];

	return formula->count == 2 && formula->key && !formula->decides &&
			       only->code == OP_REGISTER && !only->left
		       ? MIN(only->at, KEY_WORDS)
		       : KEY_WORDS;
}

/*
 * From Linux 7.0, each task that is preempted in a program holds it up. That cannot be tried, so a
 * function that came just before it stands for it.
 */
static int chain_length(const struct plan *plan)
{
	size_t sites = 0;

	if (!symbols_named(kernel_symbols(), "srcu_expedite_current"))
		return CHAIN;
	EACH (target, *plan->targets)
		sites += target->tracepoints.count;
	return MAX(MIN((TRACEPOINT_SLOTS - 2) / MAX(sites, 1), LONGEST_CHAIN), CHAIN);
}

int tracepoints_plan(struct probes *probes, struct probed *probed, const struct target *target)
{
	int length =
		probed->internal || !target->tracepoints.count ? 1 : chain_length(probes->plan);

	for (uint32_t i = 0; i < target->tracepoints.count; i++) {
		if (tracepoint_is_system_call(target->tracepoints.at[i])) {
			bpf_program__set_autoload(probes->bpf->progs.on_system_call, true);
			continue;
		}
		if (probes->tracepoint_slots + length > TRACEPOINT_SLOTS)
			return fail("a run takes at most %d spans between tracepoints", MOST_SPANS);
		for (int link = 0; link < length; link++) {
			bpf_program__set_autoload(program_of(probes, probes->tracepoint_slots),
						  true);
			probes->settings->tracepoint_slots[probes->tracepoint_slots++] =
				(struct tracepoint_slot){ probed->first_site + i,
							  key_word_of(probes,
								      &target->sites.at[i].site),
							  link, link == length - 1 };
		}
	}
	return 0;
}

uint64_t tracepoints_missed(const struct probes *probes, const struct probed *probed)
{
	for (uint32_t slot = 0; slot < probes->tracepoint_slots; slot++) {
		if (probes->settings->tracepoint_slots[slot].site != probed->first_site)
			continue;
		uint64_t misses = program_misses(bpf_program__fd(program_of(probes, slot))),
			 handled = probes->status->stood_in[slot];

		return misses - MIN(handled, misses);
	}
	return 0;
}

/* The program runs on every CPU, whichever the event is opened on. */
static int link_system_call(const struct probes *probes, const char *name, uint32_t site)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };

	if ((errno = tracepoint_find(name, &attr)))
		return -1;
	int event = perf_open(&attr, -1, sched_getcpu());
	int link = event < 0 ? -1
			     : link_event(bpf_program__fd(probes->bpf->progs.on_system_call), event,
					  site);
	int error = errno;

	close(event);
	errno = error;
	return link;
}

int tracepoints_attach(const struct probes *probes, const struct probed *probed,
		       const struct target *target, fds_t *links)
{
	for (uint32_t i = 0; i < target->tracepoints.count; i++) {
		const char *name = target->tracepoints.at[i];
		size_t first = links->count;

		if (tracepoint_is_system_call(name))
			APPEND(*links, link_system_call(probes, name, probed->first_site + i));
		for (uint32_t slot = 0; slot < probes->tracepoint_slots; slot++)
			if (probes->settings->tracepoint_slots[slot].site ==
				    probed->first_site + i &&
			    (links->count == first || links->at[links->count - 1] >= 0))
				APPEND(*links, bpf_raw_tracepoint_open(
						       strchr(name, ':') + 1,
						       bpf_program__fd(program_of(probes, slot))));
		if (links->at[links->count - 1] < 0) {
			links->count--;
			return errno;
		}
	}
	return 0;
}
