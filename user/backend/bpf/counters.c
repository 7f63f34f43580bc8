/* Opens the run's events on each CPU, and puts them in the BPF map. */
#include "backend/bpf/counters.h"

#include <errno.h>
#include <unistd.h>

#include "counter/counter.h"
#include "counter/pmu.h"
#include "support/system.h"

struct cpu_counters {
	size_t count;
	int fds[]; /* by value and CPU, or -1 */
};

static int open_event(struct probes *probes, uint32_t v, const cpu_set_t *online)
{
	const struct event *event = &probes->plan->events->at[v];
	int opened = 0, error = ENODEV;

	if (event->attr.type >= PERF_TYPE_MAX && pmu_is_shared(event->attr.type))
		return fail("%s counts for a whole package or device, so it cannot be charged to a "
			    "call. Use perf stat -a for it",
			    event->name);
	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++) {
		uint32_t index = v * probes->settings->cpus + cpu;

		if (!CPU_ISSET(cpu, online))
			continue;
		int fd = probes->counters->fds[index] = counter_open(event, (int)cpu);

		if (fd >= 0 && !bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.counters), &index,
						    &fd, BPF_ANY)) {
			opened++;
			continue;
		}
		error = errno;
		if (!counter_is_elsewhere(error, (int)cpu))
			return counter_explain(event, error);
	}
	return opened ? 0 : counter_explain(event, error);
}

int cpu_counters_open(struct probes *probes)
{
	size_t count = (size_t)probes->settings->values * probes->settings->cpus;
	cpu_set_t online;

	probes->counters = xmalloc(sizeof(*probes->counters) + count * sizeof(int));
	probes->counters->count = count;
	memset(probes->counters->fds, -1, count * sizeof(int));
	online_cpus(&online);
	for (uint32_t v = 1; v < probes->settings->values; v++)
		if (v != probes->settings->off_cpu && open_event(probes, v, &online))
			return -1;
	return 0;
}

void cpu_counters_close(struct probes *probes)
{
	for (size_t i = 0; probes->counters && i < probes->counters->count; i++)
		if (probes->counters->fds[i] >= 0)
			close(probes->counters->fds[i]);
	free(probes->counters);
}
