/* The phases of a session: plan, load, attach, calibrate, count. */
#include "probe/internal.h"

#include <errno.h>
#include <inttypes.h>

#include "arena/regions.h"
#include "probe/calibrate/calibration.h"
#include "probe/detach.h"
#include "probe/features.h"
#include "probe/links.h"
#include "support/diag.h"
#include "support/system.h"

enum {
	MAX_TARGETS = 1 << 16,
	MAX_BUDGETED = 1 << 10
};

static int check_kernel_probes(const struct session *session, bool *by_fentry)
{
	size_t entries = 1;

	EACH (target, *session->options.targets)
		entries += target_kernel_pairs(target);
	/* Many are much quicker to attach as kprobes, and only those see the return address. */
	*by_fentry = entries > 1 &&
		     (!has_feature(FEATURE_KPROBES) ||
		      (entries <= FENTRY_SLOTS && session->options.split != SPLIT_CALLER)) &&
		     has_feature(FEATURE_FENTRY);
	if (entries > 1 && !*by_fentry && !has_feature(FEATURE_KPROBES))
		return fail("cannot probe kernel functions: this kernel has no kprobes and refuses "
			    "fentry programs. Use a kernel built with CONFIG_KPROBE_EVENTS, or "
			    "measure a user function, such as libc:read");
	return 0;
}

static int plan(struct session *session, struct probed **first)
{
	const struct targets *targets = session->options.targets;
	bool spare = session->options.stream == STREAM_SAMPLES, by_fentry;

	if (targets->count > MAX_TARGETS)
		return fail("%zu functions match, and the most is %d. Narrow the glob",
			    targets->count, MAX_TARGETS);
	if (session->options.budget > 0 && targets->count > MAX_BUDGETED)
		return fail("--max-overhead takes at most %d functions, and %zu match",
			    MAX_BUDGETED, targets->count);
	session->most_targets = CALIBRATION_TARGETS + targets->count + (spare ? SPARE_TARGETS : 0);
	session->most_sites = CALIBRATION_SITES + (spare ? SPARE_SITES : 0);
	EACH (target, *targets)
		session->most_sites += target->sites.count;
	session->probed = xcalloc(session->most_targets, sizeof(*session->probed));
	if (check_kernel_probes(session, &by_fentry) || programs_open(session))
		return -1;
	session->calibration = calibration_new(session);
	if (by_fentry && calibration_plan_fentry(session->calibration))
		return -1;
	session->ended = xcalloc(session->settings->rows, sizeof(*session->ended));
	session->paths = xcalloc(session->settings->rows, sizeof(*session->paths));
	*first = &session->probed[session->targets];
	EACH (target, *targets) {
		struct probed *probed = probed_new(session, target);

		if (by_fentry)
			probed_plan_fentry(session, probed, target);
	}
	return 0;
}

static void add_member(const struct session *session, uint32_t key, uint32_t state)
{
	bpf_map_update_elem(bpf_map__fd(session->bpf->maps.members), &key, &state, BPF_ANY);
}

static int set_filters(struct session *session)
{
	const struct plan *options = &session->options;
	LIBBPF_OPTS(bpf_test_run_opts, run);

	if (bpf_prog_test_run_opts(bpf_program__fd(session->bpf->progs.introduce), &run) ||
	    run.retval)
		return fail("the kernel did not run a BPF program: %s", strerror(errno));
	EACH (pid, options->pids)
		add_member(session, *pid, MEMBER_COUNTED);
	EACH (tid, options->tids)
		add_member(session, *tid | MEMBER_THREAD, MEMBER_COUNTED);
	if (options->command)
		add_member(session, options->command, MEMBER_WAITING);
	for (uint32_t cpu = 0; options->cpus && cpu < session->settings->cpus; cpu++)
		session->cpus[cpu].selected = CPU_ISSET(cpu, options->cpus);
	if (options->cgroup >= 0 &&
	    bpf_map_update_elem(bpf_map__fd(session->bpf->maps.cgroup), &(uint32_t){ 0 },
				&options->cgroup, BPF_ANY))
		return fail("-G takes a folder of the cgroup v2 hierarchy: %s", strerror(errno));
	session->control->split_target = options->split_on_demand ? NO_TARGET : ALL_TARGETS;
	return 0;
}

static int attach_tracepoints(struct session *session)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, session->bpf->obj)
	{
		const char *section = bpf_program__section_name(program);

		if (!bpf_program__autoload(program) || !starts_with(section, "raw_tp/"))
			continue;
		int link = bpf_raw_tracepoint_open(lbasename(section), bpf_program__fd(program));

		/* Only newer kernels have it. */
		if (link == -ENOENT && program == session->bpf->progs.on_switched_in)
			continue;
		if (link < 0)
			return fail("cannot attach to the tracepoint %s: %s", lbasename(section),
				    strerror(errno));
		APPEND(session->links, link);
	}
	return 0;
}

/* After the tracepoints, so that none is born unseen. */
static int add_descendants(const struct session *session)
{
	pids_t below = session->options.inherit && session->options.pids.count
			       ? processes_below(&session->options.pids)
			       : (pids_t){};

	EACH (pid, below)
		add_member(session, *pid, MEMBER_COUNTED);
	free(below.at);
	return 0;
}

static const char *cause_of(int error)
{
	switch (error) {
	case ENOSYS:
		return "this kernel has no probes that can reach it. See funcstat doctor";
	case EMFILE:
		return "too many open files. Raise ulimit -n, or narrow the glob";
	case ESRCH:
		return "the process has ended";
	case EPERM:
	case EACCES:
		return "no permission. Try sudo";
	case ENOMEM:
		return "out of memory";
	default:
		return "the kernel does not allow a probe there. Measure its caller";
	}
}

/* A glob goes on without the functions that the kernel refuses. */
static int report_failures(struct session *session, const struct probed *first,
			   const struct target *targets, size_t count)
{
	size_t failed = 0;

	for (size_t i = 0; i < count; i++) {
		int error = first[i].error;

		if (!error)
			continue;
		debug("cannot probe %s: %s", targets[i].name, strerror(error));
		if (++failed == count || targets[i].named || error == EMFILE || error == ESRCH)
			return fail("cannot probe %s: %s", targets[i].name, cause_of(error));
	}
	if (failed)
		APPEND(*session->options.notes,
		       formatted(
			       "left out %zu of %zu functions that the kernel refused to probe (-v "
			       "lists them)",
			       failed, count));
	return 0;
}

static int attach(struct session *session, struct probed *first, const struct target *targets,
		  size_t count, fds_t *links)
{
	for (size_t i = 0; i < count; i++)
		if (branches_write(session, &first[i], &targets[i]))
			return -1;
	/* With a budget, each has links of its own, to come off alone. */
	for (size_t i = 0; session->settings->budget && i < count; i++)
		attach_targets(session, &first[i], &targets[i], 1, &first[i].links);
	if (!session->settings->budget)
		attach_targets(session, first, targets, count, links);
	if (is_interrupted())
		return fail("interrupted while placing probes");
	return report_failures(session, first, targets, count)
		       ?: calibration_extend(session->calibration);
}

struct session *session_open(const struct plan *options)
{
	struct session *session = xcalloc(1, sizeof(*session));
	struct probed *first = NULL;

	session->options = *options;
	if (plan(session, &first) || programs_load(session) || counters_open(session) ||
	    set_filters(session) || attach_tracepoints(session) || add_descendants(session) ||
	    stream_open(session) ||
	    attach(session, first, options->targets->at, options->targets->count,
		   &session->links)) {
		session_close(session);
		return NULL;
	}
	return session;
}

void session_start(struct session *session)
{
	struct row discarded = {};

	for (uint32_t i = 0; i < session->targets; i++)
		count_misses(session, &session->probed[i], &discarded);
	session->control->counting = true;
	budget_start(session);
	regions_start(session->options.regions, &session->options);
}

static void note_unbegun(const struct session *session)
{
	for (uint32_t i = 0; i < session->targets; i++) {
		const struct settings *settings = session->settings;
		uint64_t ends = session->tallies[i * settings->shards * settings->banks].unbegun;

		if (ends)
			APPEND(*session->options.notes,
			       formatted("the end of %s came %" PRIu64 " time%s with no beginning "
					 "before it on the same thread. Those do not count",
					 session->probed[i].subject.name, ends,
					 plural((int64_t)ends)));
	}
}

void session_stop(struct session *session)
{
	session->control->counting = false;
	budget_stop(session);
	regions_stop(session->options.regions);
	await_writers(session, 0);
	await_writers(session, 1);
	session->stopped = true;
	note_unbegun(session);
	if (session->status->lost_ways)
		APPEND(*session->options.notes,
		       formatted("%llu branches were counted without their destination or change "
				 "of direction: a map was full",
				 session->status->lost_ways));
}

bool session_has_calls(const struct session *session)
{
	const struct settings *settings = session->settings;

	for (uint32_t row = 0; row < settings->first_keyed_row; row++)
		if (session->tallies[row * settings->banks].entered &&
		    !session->probed[row / settings->shards].internal)
			return true;
	return session->status->rows;
}

bool session_reached_limit(const struct session *session)
{
	return (session->settings->limit && session->status->ended >= session->settings->limit) ||
	       regions_reached_limit(session->options.regions);
}

uint64_t session_tend(struct session *session)
{
	return calibration_tend(session->calibration);
}

struct overhead session_overhead(const struct session *session)
{
	struct overhead overhead = { session->overhead };

	for (uint32_t cpu = 0; cpu < session->settings->cpus; cpu++)
		for (int trap = 0; trap < TRAPS; trap++)
			overhead.of_tail_calls +=
				session->cpus[cpu].detours[trap] *
				calibration_cost(session->calibration, trap, trap) / 2;
	overhead.all += overhead.of_tail_calls;
	return overhead;
}

struct process_counts session_processes(const struct session *session)
{
	volatile struct status *status = session->status;

	return (struct process_counts){ status->unfollowed, status->exited, status->trapped,
					status->leaderless, status->elsewhere };
}

const struct subject *session_add(struct session *session, const struct target *target)
{
	/* Calibration may need more of both. */
	bool room =
		session->targets + CALIBRATION_TARGETS < session->most_targets &&
		session->site_count + target->sites.count + CALIBRATION_SITES < session->most_sites;
	struct probed *probed = room ? probed_new(session, target) : NULL;

	if (!probed) {
		note("no room for more probes in this run. Start funcstat again");
		return NULL;
	}
	if (!attach(session, probed, target, 1, &probed->links))
		return &probed->subject;
	session_remove(session, &probed->subject);
	return NULL;
}

void session_remove(struct session *session, const struct subject *subject)
{
	struct probed *probed = &session->probed[subject->order];

	for (uint32_t i = 0; i < probed->sites; i++)
		session->sites[probed->first_site + i].flags = 0;
	links_close(probed->links.at, probed->links.count);
	probed->links.count = 0;
	probed->error = ECANCELED;
}

void session_split(struct session *session, const struct subject *subject)
{
	session->control->split_target = subject ? subject->order : NO_TARGET;
}

static bool probes_are_spent(const struct session *session)
{
	bool spent =
		session->options.confined_to.count && session->options.stream != STREAM_SAMPLES;

	EACH (target, *session->options.targets)
		spent &= target->object != NULL;
	EACH (pid, session->options.confined_to) {
		SCOPED char *state = read_field("State", "/proc/%d/status", *pid),
			    *threads = read_field("Threads", "/proc/%d/status", *pid);

		spent &= !state || (*state == 'Z' && threads && !strcmp(threads, "1"));
	}
	return spent;
}

void session_close(struct session *session)
{
	if (!session)
		return;
	budget_free(session);
	for (uint32_t i = 0; i < session->targets; i++) {
		EACH (link, session->probed[i].links)
			APPEND(session->links, *link);
		free(session->probed[i].links.at);
		subject_free(&session->probed[i].subject);
		branches_free(&session->probed[i].branches);
	}
	for (uint32_t i = 0; session->paths && i < session->settings->rows; i++)
		free(session->paths[i]);
	links_close_all(session->links.at, session->links.count, probes_are_spent(session));
	stream_close(session);
	samples_clear(session);
	counters_close(session);
	programs_close(session);
	calibration_free(session->calibration);
	free(session->links.at);
	free(session->probed);
	free(session->ended);
	free(session->paths);
	free(session->branch_offsets.at);
	free(session);
}
