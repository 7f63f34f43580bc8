/* Estimates each CPU's time in probes from its count of traps. */
#include "backend/bpf/slowdown.h"

#include <sys/param.h>

#include "backend/bpf/calibration.h"
#include "backend/bpf/targets.h"
#include "support/system.h"

enum {
	PERIOD = 100 * MILLISECOND
};

struct cpu_counts {
	uint64_t calls, traps[USER_TRAPS];
};

static uint64_t cost_of_kernel_call(const struct probes *probes)
{
	uint64_t cost = 0;

	for (uint32_t i = 0; i < probes->targets && !cost; i++)
		if (!probes->probed[i].internal && !probes->probed[i].placed.object)
			cost = probed_cost(probes, &probes->probed[i]);
	return cost;
}

/* Only traps of user code are counted one by one. */
static uint64_t spent_since(const volatile struct cpu_state *now, struct cpu_counts *before,
			    const int64_t *traps, uint64_t call)
{
	struct cpu_counts counts = { now->ended };
	uint64_t spent = 0;

	for (int verdict = 0; verdict < LEFT_OUT; verdict++)
		counts.calls += now->left_out[verdict];
	for (int trap = 0; trap < USER_TRAPS; trap++) {
		counts.traps[trap] = now->traps[trap] + now->tail_probes[trap];
		spent += (counts.traps[trap] - before->traps[trap]) * traps[trap];
	}
	spent = MAX(spent, (counts.calls - before->calls) * call);
	*before = counts;
	return spent;
}

uint64_t slowdown_tend(struct probes *probes)
{
	uint64_t now = now_ns(), passed = now - probes->slowdown.at, most = 0;
	int64_t traps[USER_TRAPS];

	if (passed < PERIOD)
		return probes->slowdown.at + PERIOD;
	uint64_t call = cost_of_kernel_call(probes);

	if (!probes->slowdown.cpus)
		probes->slowdown.cpus = xcalloc(probes->settings->cpus, sizeof(struct cpu_counts));
	for (int trap = 0; trap < USER_TRAPS; trap++)
		traps[trap] = calibration_trap_cost(probes->calibration, trap);
	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++) {
		uint64_t spent = spent_since(&probes->arrays.cpus[cpu], &probes->slowdown.cpus[cpu],
					     traps, call);

		most = MAX(most, spent);
	}
	probes->slowdown.ns += most > passed / 2 ? passed : 0;
	probes->slowdown.at = now;
	return now + PERIOD;
}
