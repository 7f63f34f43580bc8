/* Chooses the programs of tracepoints, and attaches them. */
#include "backend/bpf/tracepoints.h"

#include <errno.h>
#include <unistd.h>

#include "backend/bpf/links.h"
#include "counter/counter.h"
#include "counter/tracepoint.h"
#include "support/diag.h"

struct bpf_program *tracepoint_program(const struct probes *probes, uint32_t site)
{
	for (uint32_t slot = 0; slot < probes->tracepoint_slots; slot++) {
		SCOPED char *name = formatted("on_tracepoint_%02o", slot);

		if (probes->settings->tracepoint_sites[slot] == site)
			return bpf_object__find_program_by_name(probes->bpf->obj, name);
	}
	return NULL;
}

int tracepoints_plan(struct probes *probes, struct probed *probed, const struct target *target)
{
	for (uint32_t i = 0; i < target->tracepoints.count; i++) {
		if (tracepoint_is_system_call(target->tracepoints.at[i])) {
			bpf_program__set_autoload(probes->bpf->progs.on_system_call, true);
			continue;
		}
		/* Calibration takes two. */
		if (probes->tracepoint_slots == TRACEPOINT_SLOTS)
			return fail("a run takes at most %d spans between tracepoints",
				    TRACEPOINT_SLOTS / 2 - 1);
		probes->settings->tracepoint_sites[probes->tracepoint_slots++] =
			probed->first_site + i;
		bpf_program__set_autoload(tracepoint_program(probes, probed->first_site + i), true);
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
		const struct bpf_program *program =
			tracepoint_program(probes, probed->first_site + i);
		int link = program ? bpf_raw_tracepoint_open(strchr(name, ':') + 1,
							     bpf_program__fd(program))
				   : link_system_call(probes, name, probed->first_site + i);

		if (link < 0)
			return errno;
		APPEND(*links, link);
	}
	return 0;
}
