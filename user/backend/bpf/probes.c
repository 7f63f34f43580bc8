/* The BPF back end, in its phases: plan, load, attach, calibrate, count. */
#include "backend/bpf/internal.h"

#include <errno.h>
#include <sys/param.h>

#include "backend/bpf/attach.h"
#include "backend/bpf/branch_counts.h"
#include "backend/bpf/budget.h"
#include "backend/bpf/calibration.h"
#include "backend/bpf/collect.h"
#include "backend/bpf/counters.h"
#include "backend/bpf/destinations.h"
#include "backend/bpf/detach.h"
#include "backend/bpf/features.h"
#include "backend/bpf/links.h"
#include "backend/bpf/load.h"
#include "backend/bpf/maintenance.h"
#include "backend/bpf/members.h"
#include "backend/bpf/placement.h"
#include "backend/bpf/samples.h"
#include "backend/bpf/slowdown.h"
#include "backend/bpf/stream.h"
#include "backend/bpf/tail_probes.h"
#include "backend/bpf/targets.h"
#include "backend/bpf/tracepoints.h"
#include "support/notes.h"
#include "support/system.h"

enum {
	MAX_TARGETS = 1 << 16,
	MAX_BUDGETED = 1 << 10,
	SPARE_TARGETS = 256, /* for add_probes() */
	SPARE_CALLEES = 1024,
	SPARE_SITES = 1 << 14,
};

static int check_kernel_probes(const struct probes *probes, bool *by_fentry)
{
	bool needs_registers =
		probes->plan->explains || splits_have(&probes->plan->splits, SPLIT_CALLER);
	size_t entries = 1;

	EACH (target, *probes->plan->targets) {
		entries += target_kernel_pairs(target);
		needs_registers |= target->indirect && !target->object;
	}
	/* Many functions attach much faster as kprobes, and only kprobes see the stack. */
	*by_fentry =
		entries > 1 &&
		(!has_feature(FEATURE_KPROBES) || (entries <= FENTRY_SLOTS && !needs_registers)) &&
		has_feature(FEATURE_FENTRY);
	if (entries > 1 && !*by_fentry && !has_feature(FEATURE_KPROBES))
		return fail("cannot probe kernel functions: this kernel has no kprobes and refuses "
			    "fentry programs. Use a kernel built with CONFIG_KPROBE_EVENTS, or "
			    "measure a user function, such as libc:read");
	return 0;
}

static int lay_out(struct probes *probes)
{
	const struct targets *targets = probes->plan->targets;
	size_t spare = probes->plan->stream == STREAM_SAMPLES ? SPARE_TARGETS : 0;
	bool by_fentry, tracepoints = false;

	EACH (target, *targets) {
		spare = target->indirect ? SPARE_CALLEES : spare;
		tracepoints |= target->tracepoints.count > 0;
	}
	if (targets->count > MAX_TARGETS)
		return fail("%zu functions match, and the most is %d. Narrow the glob",
			    targets->count, MAX_TARGETS);
	if (probes->plan->budget > 0 && targets->count > MAX_BUDGETED)
		return fail("--max-overhead takes at most %d functions, and %zu match",
			    MAX_BUDGETED, targets->count);
	probes->most_targets = CALIBRATION_TARGETS + targets->count + spare;
	probes->most_sites = CALIBRATION_SITES + (spare ? SPARE_SITES : 0);
	EACH (target, *targets)
		probes->most_sites += target->sites.count;
	probes->probed = xcalloc(probes->most_targets, sizeof(*probes->probed));
	if (check_kernel_probes(probes, &by_fentry) || programs_open(probes))
		return -1;
	probes->calibration = calibration_new(probes);
	if ((by_fentry && calibration_plan(probes->calibration, TRAP_FENTRY)) ||
	    (tracepoints && calibration_plan(probes->calibration, TRAP_TRACEPOINT)))
		return -1;
	probes->collector = collector_new(probes);
	probes->planned = &probes->probed[probes->targets];
	EACH (target, *targets) {
		struct probed *probed = probed_new(probes, target);

		if (by_fentry)
			probed_plan_fentry(probes, probed, target);
		if (tracepoints_plan(probes, probed, target))
			return -1;
	}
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
static int report_failures(struct probes *probes, const struct probed *first,
			   const struct target *targets, size_t count)
{
	SCOPED_STRINGS failed = {};

	for (size_t i = 0; i < count; i++) {
		int error = first[i].error;

		if (!error)
			continue;
		APPEND(failed, concat(targets[i].name, ": ", strerror(error), NULL));
		if ((failed.count == count && !targets[i].callee) || targets[i].named ||
		    error == EMFILE || error == ESRCH)
			return fail("cannot probe %s: %s", targets[i].name, cause_of(error));
	}
	if (failed.count)
		APPEND(*probes->plan->notes,
		       note_with_list(&failed,
				      "left out %zu of %zu functions that the kernel refused to "
				      "probe. -v lists them",
				      failed.count, count));
	return 0;
}

static int attach(struct probes *probes, struct probed *first, const struct target *targets,
		  size_t count, fds_t *links)
{
	for (size_t i = 0; i < count; i++)
		if (branches_write(probes, &first[i], &targets[i]))
			return -1;
	/* With a budget, each has links of its own, to come off alone. */
	for (size_t i = 0; probes->settings->budget && i < count; i++)
		attach_targets(probes, &first[i], &targets[i], 1, &first[i].links);
	if (!probes->settings->budget)
		attach_targets(probes, first, targets, count, links);
	tail_probes_add(probes, first, count);
	if (is_interrupted())
		return fail("interrupted while placing probes");
	return report_failures(probes, first, targets, count)
		       ?: calibration_extend(probes->calibration);
}

static void *open_probes(const struct scope *scope)
{
	struct probes *probes = xmalloc(sizeof(*probes));

	*probes = (struct probes){ scope, .allows_uretprobes = placement_allows_uretprobes(scope) };
	return probes;
}

static int attach_probes(void *self, const struct plan *plan)
{
	struct probes *probes = self;
	const struct targets *targets = plan->targets;

	probes->plan = plan;
	if (lay_out(probes) || programs_load(probes) || cpu_counters_open(probes) ||
	    members_attach(probes) || stream_open(probes) ||
	    attach(probes, probes->planned, targets->at, targets->count, &probes->links))
		return -1;
	maintenance_start(probes);
	return 0;
}

static void start_probes(void *self)
{
	struct probes *probes = self;

	collector_start(probes);
	probes->control->counting = true;
	budget_start(probes);
	samples_start(probes);
}

static uint64_t tend_probes(void *self)
{
	struct probes *probes = self;
	uint64_t calibration = calibration_tend(probes->calibration), look = slowdown_tend(probes),
		 turn = cpu_counters_tend(probes), reading = samples_tend(probes),
		 due = MIN(MIN(calibration, look), MIN(turn, reading));

	if (!probes->plan->hardware || probes->plan->paths)
		return due;
	/* A ring of BTS holds about 100,000 branches. */
	stream_read(probes, NULL);
	return MIN(due, now_ns() + 2 * MILLISECOND);
}

static int read_stream(void *self, const struct stream_reader *reader)
{
	return stream_read(self, reader);
}

static void stop_probes(void *self)
{
	struct probes *probes = self;

	probes->control->counting = false;
	maintenance_stop(probes);
	tail_probes_note(probes);
	budget_stop(probes);
	collector_stop(probes);
	members_stop(probes);
	probes->stopped = true;
}

static void collect(void *self, struct profile *profile)
{
	collector_collect(self, profile);
}

static void add_status(const void *self, struct session_status *status)
{
	const struct probes *probes = self;

	collector_status(probes, status);
	stream_status(probes, status);
	status->unfollowed += probes->status->unfollowed;
	status->exited += probes->status->exited;
	status->trapped += probes->status->trapped;
	status->slowed += probes->slowdown.ns;
	maintenance_status(probes, status);
	status->calls_elsewhere += probes->status->elsewhere;
}

static void take_off(struct probes *probes, struct probed *probed)
{
	budget_remove(probes, probed);
	for (uint32_t i = 0; i < probed->sites; i++)
		probes->arrays.sites[probed->first_site + i].flags = 0;
	links_close(probed->links.at, probed->links.count);
	probed->links.count = 0;
	probed->error = ECANCELED;
	tail_probes_renew(probes, false);
}

static void remove_probes(void *self, const struct subject *subject)
{
	struct probes *probes = self;

	maintenance_hold(probes, true);
	take_off(probes, &probes->probed[subject->order]);
	maintenance_hold(probes, false);
}

/* Leaves spare targets and sites for calibration. */
static bool has_space_for(const struct probes *probes, const struct target *target)
{
	return probes->targets + CALIBRATION_TARGETS < probes->most_targets &&
	       probes->site_count + target->sites.count + CALIBRATION_SITES < probes->most_sites;
}

static const struct subject *put_on(struct probes *probes, const struct target *target)
{
	struct probed *probed = has_space_for(probes, target) ? probed_new(probes, target) : NULL;

	if (!probed) {
		note("no room for more probes in this run. Start funcstat again");
		return NULL;
	}
	if (attach(probes, probed, target, 1, &probed->links)) {
		take_off(probes, probed);
		return NULL;
	}
	budget_add(probes, probed);
	return &probed->subject;
}

static const struct subject *add_probes(void *self, const struct target *target)
{
	maintenance_hold(self, true);
	const struct subject *subject = put_on(self, target);

	maintenance_hold(self, false);
	return subject;
}

static size_t add_callees(void *self, const struct targets *targets)
{
	struct probes *probes = self;
	size_t count = 0;

	maintenance_hold(probes, true);
	struct probed *first = &probes->probed[probes->targets];

	for (; count < targets->count && has_space_for(probes, &targets->at[count]); count++)
		destinations_adopt(probes, probed_new(probes, &targets->at[count]));
	bool held = diag_hold(true);

	/* The process may have ended meanwhile. */
	attach(probes, first, targets->at, count, &probes->links);
	diag_hold(held);
	maintenance_hold(probes, false);
	return count;
}

static void split(void *self, const struct subject *subject)
{
	((struct probes *)self)->control->split_target = subject ? subject->order : NO_TARGET;
}

static void focus(void *self, const struct strings *callees)
{
	samples_focus(self, callees);
}

static void sample_stacks(void *self, bool wanted)
{
	samples_want_stacks(self, wanted);
}

static const hot_spots_t *hot_spots(const void *self)
{
	return samples_hot_spots(self);
}

static bool probes_are_spent(const struct probes *probes)
{
	bool spent = probes->plan->confined_to.count && probes->plan->stream != STREAM_SAMPLES;

	EACH (target, *probes->plan->targets)
		spent &= target->object != NULL;
	EACH (pid, probes->plan->confined_to)
		spent &= process_has_ended(*pid);
	return spent;
}

static void close_probes(void *self)
{
	struct probes *probes = self;

	maintenance_free(probes);
	budget_free(probes);
	tail_probes_free(probes);
	EACH (link, probes->user_links)
		APPEND(probes->links, *link);
	for (uint32_t i = 0; i < probes->targets; i++) {
		EACH (link, probes->probed[i].links)
			APPEND(probes->links, *link);
		free(probes->probed[i].links.at);
		target_free(&probes->probed[i].placed);
		subject_free(&probes->probed[i].subject);
		branches_free(&probes->probed[i].branches);
	}
	if (probes->links.count)
		links_close_all(probes->links.at, probes->links.count, probes_are_spent(probes));
	stream_close(probes);
	samples_free(probes);
	destinations_free(probes);
	branch_counts_free(probes);
	collector_free(probes);
	cpu_counters_close(probes);
	calibration_free(probes->calibration);
	programs_close(probes);
	free(probes->slowdown.cpus);
	free(probes->user_links.at);
	free(probes->links.at);
	free(probes->probed);
	free(probes);
}

static int change_cgroup(void *self)
{
	return members_set_cgroup(self);
}

const struct backend probe_backend = {
	"probe",
	"probed",
	.open = open_probes,
	.place = placement_place,
	.place_exits = placement_place_exits,
	.attach = attach_probes,
	.start = start_probes,
	.tend = tend_probes,
	.stream = read_stream,
	.stop = stop_probes,
	.collect = collect,
	.status = add_status,
	.close = close_probes,
	.live = &(const struct live_backend){ add_probes, remove_probes, split, focus,
					      sample_stacks, hot_spots, change_cgroup,
					      destinations_take, add_callees, destinations_open_up,
					      destinations_begin_anew },
};
