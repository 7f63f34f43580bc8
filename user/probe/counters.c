/* Opens each event on each CPU, for the BPF programs to read. */
#include "probe/internal.h"

#include <errno.h>
#include <unistd.h>

#include "counter/counter.h"
#include "counter/pmu.h"
#include "support/system.h"

static int open_event(struct session *session, uint32_t v, const cpu_set_t *online)
{
	const struct event *event = &session->options.events->at[v];
	int opened = 0, error = ENODEV;

	if (event->attr.type >= PERF_TYPE_MAX && pmu_is_shared(event->attr.type))
		return fail("%s counts for a whole package or device, so it cannot be charged to a "
			    "call. Use perf stat -a for it",
			    event->name);
	for (uint32_t cpu = 0; cpu < session->settings->cpus; cpu++) {
		uint32_t index = v * session->settings->cpus + cpu;

		if (!CPU_ISSET(cpu, online))
			continue;
		int fd = session->counters[index] = counter_open(event, (int)cpu);

		if (fd >= 0 && !bpf_map_update_elem(bpf_map__fd(session->bpf->maps.counters),
						    &index, &fd, BPF_ANY)) {
			opened++;
			continue;
		}
		error = errno;
		/* An event of one kind of core. Calls on the others go without it. */
		if (error != ENOENT || !pmu_of_hybrid_cpu((int)cpu))
			return counter_explain(event, error);
	}
	return opened ? 0 : counter_explain(event, error);
}

int counters_open(struct session *session)
{
	size_t count = (size_t)session->settings->values * session->settings->cpus;
	cpu_set_t online;

	session->counters = memset(xcalloc(count, sizeof(int)), -1, count * sizeof(int));
	online_cpus(&online);
	for (uint32_t v = 1; v < session->settings->values; v++)
		if (v != session->settings->off_cpu && open_event(session, v, &online))
			return -1;
	return 0;
}

void counters_close(struct session *session)
{
	if (!session->counters)
		return;
	for (size_t i = 0; i < (size_t)session->settings->values * session->settings->cpus; i++)
		if (session->counters[i] >= 0)
			close(session->counters[i]);
	free(session->counters);
}
