/* Fills the map of measured processes, and attaches the programs that keep it current. */
#include "backend/bpf/members.h"

#include <errno.h>
#include <unistd.h>

#include "support/diag.h"

static void add_member(const struct probes *probes, uint32_t key, uint32_t state)
{
	bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.members), &key, &state, BPF_ANY);
}

int members_set_cgroup(const struct probes *probes)
{
	if (bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.cgroup), &(uint32_t){ 0 },
				&probes->plan->cgroup, BPF_ANY))
		return fail("-G takes a folder of the cgroup v2 hierarchy: %s", strerror(errno));
	return 0;
}

static int set_filters(struct probes *probes)
{
	const struct plan *plan = probes->plan;
	LIBBPF_OPTS(bpf_test_run_opts, run);

	if (bpf_prog_test_run_opts(bpf_program__fd(probes->bpf->progs.introduce), &run) ||
	    run.retval)
		return fail("the kernel did not run a BPF program: %s", strerror(errno));
	EACH (pid, plan->pids)
		add_member(probes, *pid, MEMBER_COUNTED);
	EACH (tid, plan->tids)
		add_member(probes, *tid | MEMBER_THREAD, MEMBER_COUNTED);
	if (plan->command)
		add_member(probes, plan->command, plan->resumes ? MEMBER_COUNTED : MEMBER_WAITING);
	for (uint32_t cpu = 0; plan->cpus && cpu < probes->settings->cpus; cpu++)
		probes->arrays.cpus[cpu].selected = CPU_ISSET(cpu, plan->cpus);
	probes->control->split_target = plan->split_on_demand ? NO_TARGET : ALL_TARGETS;
	return plan->cgroup >= 0 ? members_set_cgroup(probes) : 0;
}

static int attach_tracepoints(struct probes *probes)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, probes->bpf->obj)
	{
		const char *section = bpf_program__section_name(program);

		if (!bpf_program__autoload(program) || !starts_with(section, "raw_tp/"))
			continue;
		int link = bpf_raw_tracepoint_open(lbasename(section), bpf_program__fd(program));

		/* Only newer kernels have it. */
		if (link == -ENOENT && program == probes->bpf->progs.on_switched_in)
			continue;
		if (link < 0)
			return fail("cannot attach to the tracepoint %s: %s", lbasename(section),
				    strerror(errno));
		APPEND(probes->links, link);
	}
	return 0;
}

/* funcstat adopts a command's orphans. */
static pids_t find_descendants(const struct plan *plan)
{
	if (plan->command && plan->resumes)
		return processes_below(&(pids_t){ &(pid_t){ getpid() }, 1, 1 });
	return plan->pids.count ? processes_below(&plan->pids) : (pids_t){};
}

int members_attach(struct probes *probes)
{
	const struct plan *plan = probes->plan;

	if (set_filters(probes) || attach_tracepoints(probes))
		return -1;
	/* List the processes after the tracepoints are attached, so that no fork is missed. */
	pids_t below = plan->inherit ? find_descendants(plan) : (pids_t){};

	EACH (pid, below)
		if (!process_has_ended(*pid))
			add_member(probes, *pid, MEMBER_COUNTED);
	free(below.at);
	return 0;
}

void members_stop(struct probes *probes)
{
	/* Only a run with -p reports the count. */
	if (!probes->plan->pids.count)
		return;
	const struct bpf_map *map = probes->bpf->maps.members;
	uint32_t count = bpf_map__max_entries(map), position;
	SCOPED uint32_t *keys = xcalloc(count, sizeof(*keys)),
			*states = xcalloc(count, sizeof(*states));

	bpf_map_lookup_batch(bpf_map__fd(map), NULL, &position, keys, states, &count, NULL);
	for (uint32_t i = 0; i < count; i++)
		if (keys[i] && keys[i] < MEMBER_THREAD && process_has_ended((pid_t)keys[i]) &&
		    !bpf_map_delete_elem(bpf_map__fd(map), &keys[i]))
			__atomic_fetch_add(&probes->status->exited, 1, __ATOMIC_RELAXED);
}
