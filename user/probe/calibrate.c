/* Measures what the probes cost, by probing empty functions in the same ways. */
#include "probe/internal.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counter/counter.h"
#include "probe/stubs.h"
#include "support/system.h"
#include "target/kernel_stubs.h"

enum {
	WARM_UP_SHARE = 6,
	CALLS = 101,
	BATCHES = 9,
	BATCH = 8,
	STEADY_SHARE = 16
};

static void call_kernel_stub(long call)
{
	syscall(call, -1, 0);
}

/* A stub of user code ignores the argument. */
struct call {
	void (*function)(long);
	long argument;
};

/* fentry programs have to be chosen before loading. */
int calibration_plan(struct session *session)
{
	if (kernel_stub_target(TRAP_FENTRY, &session->kernel_stubs[TRAP_FENTRY]))
		return -1;
	struct probed *probed = probed_new(session, &session->kernel_stubs[TRAP_FENTRY]);

	probed->internal = true;
	probed_plan_fentry(session, probed, &session->kernel_stubs[TRAP_FENTRY]);
	return 0;
}

static int check_attached(const struct probed *probed)
{
	return probed->error ? fail("cannot calibrate: probing an empty function failed: %s",
				    strerror(probed->error))
			     : 0;
}

static int attach_kernel_stub(struct session *session, enum trap trap)
{
	struct probed *probed = session->probed; /* planned first, if there is any fentry */

	if (trap != TRAP_FENTRY) {
		if (kernel_stub_target(trap, &session->kernel_stubs[trap]))
			return -1;
		probed = probed_new(session, &session->kernel_stubs[trap]);
	}
	probed->internal = true;
	session->stubs[trap][trap] = probed;
	attach_targets(session, probed, &session->kernel_stubs[trap], 1, &session->links);
	return check_attached(probed);
}

static size_t stub_size(void)
{
	return stub_code_end - stub_code;
}

/*
 * The kernel finds a probe in a tree, so a count of its instructions depends on the probe's depth.
 * A lone stub would be added at the tree's edge, deeper than any target.
 */
static int stub_copies(const struct session *session)
{
	for (uint32_t v = 1; v < session->settings->values; v++)
		if (session->settings->instructions >> v & 1 &&
		    !session->options.events->at[v].attr.exclude_kernel)
			return STUB_COPIES;
	return 1;
}

/* In a file of their own, so that they can be probed just as the targets are, for all users. */
static int map_stubs(struct session *session)
{
	size_t size = stub_size() * STUB_COPIES;
	bool written = true;
	int fd = memfd_create("funcstat-calibration", MFD_CLOEXEC);
	/* Where a program's own code is: the kernel finds the first mappings soonest. */
	void *low = (void *)((uintptr_t)stub_code / 2);

	session->stub_file.fd = fd;
	APPEND(session->stub_file.code, { .p_filesz = size });
	for (int copy = 0; copy < STUB_COPIES; copy++)
		written &= write(fd, stub_code, stub_size()) == (ssize_t)stub_size();
	if (!written || (session->stub_code = mmap(low, size, PROT_READ | PROT_EXEC, MAP_PRIVATE,
						   fd, 0)) == MAP_FAILED)
		return fail("cannot calibrate: no executable memory: %s", strerror(errno));
	return 0;
}

static struct target describe_stub(struct session *session, enum trap entry, enum trap exit)
{
	const struct stub *stub = &calibration_stubs[entry][exit];
	struct target target = { .object = &session->stub_file };
	bool hijacked = exit == TRAP_URETPROBE;

	for (size_t at = 0; at < stub_copies(session) * stub_size(); at += stub_size()) {
		APPEND(target.sites,
		       { at + stub->entry,
			 .site = { .flags = SITE_ENTER | (hijacked ? SITE_HIJACKED : 0),
				   .trap = entry } });
		APPEND(target.sites, { at + (hijacked ? stub->entry : stub->exit),
				       .site = { .flags = SITE_LEAVE, .trap = exit } });
	}
	return target;
}

static bool is_wanted(const struct session *session, int entry, int exit)
{
	for (uint32_t i = 0; !session->stubs[entry][exit] && i < session->targets; i++)
		if (session->probed[i].pairs[entry][exit] && !session->probed[i].internal &&
		    !session->probed[i].error)
			return true;
	return false;
}

int calibration_attach_user(struct session *session)
{
	struct probed *first = &session->probed[session->targets];
	struct targets targets = {};
	int error = session->stub_code ? 0 : map_stubs(session);

	for (int i = 0; !error && i < TRAP_URETPROBE * USER_TRAPS; i++) {
		int entry = i / USER_TRAPS, exit = i % USER_TRAPS;

		if (!is_wanted(session, entry, exit))
			continue;
		session->stubs[entry][exit] =
			probed_new(session, APPEND(targets, describe_stub(session, entry, exit)));
		session->stubs[entry][exit]->internal = true;
	}
	attach_targets(session, first, targets.at, targets.count, &session->links);
	for (size_t i = 0; i < targets.count; i++)
		error = error ?: check_attached(&first[i]);
	targets_free(&targets);
	return error;
}

int calibration_attach_kernel(struct session *session)
{
	for (enum trap trap = TRAP_FENTRY; trap < TRAPS; trap++)
		if (is_wanted(session, trap, trap) && attach_kernel_stub(session, trap))
			return -1;
	return 0;
}

void calibration_close(struct session *session)
{
	if (session->stub_file.code.count) {
		munmap(session->stub_code, stub_size() * STUB_COPIES);
		close(session->stub_file.fd);
	}
	free(session->stub_file.code.at);
	for (int trap = 0; trap < TRAPS; trap++)
		target_free(&session->kernel_stubs[trap]);
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* What the stub's own instructions add to an event. */
static int64_t own_count(const struct session *session, uint32_t v, int trap)
{
	bool instructions = session->settings->instructions >> v & 1;

	if (trap >= TRAP_FENTRY)
		return trap == TRAP_KERNEL_SITE && instructions &&
				       !session->options.events->at[v].attr.exclude_kernel
			       ? 2
			       : 0;
	if (session->settings->branches >> v & 1)
		return 1;
	return instructions ? STUB_INSTRUCTIONS : 0;
}

/* The medians that the copies of a stub read, and how far their calls are apart. */
struct floor {
	int64_t lowest, highest, spread;
	bool known;
};

static void measure_copy(struct session *session, struct call call, int calls, struct floor *floors)
{
	int64_t readings[MAX_VALUES][CALLS];
	size_t counts[MAX_VALUES] = {};

	for (int i = -calls / WARM_UP_SHARE; i < calls; i++) {
		session->status->calibration_valid = 0;
		call.function(call.argument);
		for (uint32_t v = 0; i >= 0 && v < session->settings->values; v++)
			if (session->status->calibration_valid >> v & 1)
				readings[v][counts[v]++] = (int64_t)session->status->calibration[v];
	}
	for (uint32_t v = 0; v < session->settings->values; v++) {
		struct floor *floor = &floors[v];

		if (!counts[v])
			continue;
		qsort(readings[v], counts[v], sizeof(int64_t), compare_numbers);
		int64_t median = readings[v][counts[v] / 2];

		floor->lowest = floor->known ? MIN(floor->lowest, median) : median;
		floor->highest = MAX(floor->highest, median);
		floor->spread = MAX(floor->spread,
				    readings[v][counts[v] * 9 / 10] - readings[v][counts[v] / 10]);
		floor->known = true;
	}
}

static bool measure_floors(struct session *session, struct call call, int entry, int exit)
{
	int copies = entry < TRAP_URETPROBE ? stub_copies(session) : 1;
	struct floor floors[MAX_VALUES] = {};

	for (int copy = 0; copy < copies; copy++)
		measure_copy(
			session,
			(struct call){ (void *)call.function + copy * stub_size(), call.argument },
			CALLS / copies, floors);
	for (uint32_t v = 0; v < session->settings->values; v++) {
		/* Most targets lie less deep than the middle of the copies. */
		int64_t floor = floors[v].lowest + (floors[v].highest - floors[v].lowest) / 4,
			spread = floors[v].spread;
		/* Even a steady count of the kernel's work differs a little from site to site. */
		bool exact = !spread && v &&
			     (!floor || session->options.events->at[v].attr.exclude_kernel);
		int64_t noise = spread || !v ? MAX(floor / 2, spread) : floor / STEADY_SHARE;

		if (!floors[v].known)
			continue;
		session->noise[entry][exit][v] =
			exact ? 0 : noise + (session->options.raw ? floor : 0);
		session->control->costs[entry][exit][v].floor =
			floor - own_count(session, v, entry);
	}
	return floors[0].known;
}

static void read_counters(const struct session *session, int cpu, int64_t *values)
{
	for (uint32_t v = 1; v < session->settings->values; v++) {
		int fd = session->counters[v * session->settings->cpus + cpu];

		values[v] = fd < 0 ? 0 : (int64_t)counter_read(fd);
	}
}

/* The median of each value over a batch of calls, as seen from outside them. */
static void measure_batches(const struct session *session, struct call call, int cpu,
			    int64_t *medians)
{
	int64_t spent[MAX_VALUES][BATCHES];

	for (int batch = 0; batch < BATCHES; batch++) {
		int64_t before[MAX_VALUES] = {}, after[MAX_VALUES] = {};

		read_counters(session, cpu, before);
		before[0] = (int64_t)now_ns();
		for (int i = 0; i < BATCH; i++)
			call.function(call.argument);
		after[0] = (int64_t)now_ns();
		read_counters(session, cpu, after);
		for (int v = 0; v < MAX_VALUES; v++)
			spent[v][batch] = after[v] - before[v];
	}
	for (int v = 0; v < MAX_VALUES; v++) {
		qsort(spent[v], BATCHES, sizeof(int64_t), compare_numbers);
		medians[v] = spent[v][BATCHES / 2];
	}
}

static int calibrate_pair(struct session *session, int cpu, int entry, int exit)
{
	struct call stub = { call_kernel_stub, kernel_stub_call(entry) };
	struct call twin = { call_kernel_stub, kernel_stub_call(TRAPS) };
	int64_t probed[MAX_VALUES], plain[MAX_VALUES];

	if (entry < TRAP_URETPROBE) {
		stub.function = session->stub_code + calibration_stubs[entry][exit].entry;
		twin.function = session->stub_code + calibration_stubs[entry][exit].twin;
	}
	if (!measure_floors(session, stub, entry, exit))
		return fail("cannot calibrate: the probes on an empty function do not fire");
	session->control->kretprobe_shift = session->status->calibration_shift;
	measure_batches(session, stub, cpu, probed);
	measure_batches(session, twin, cpu, plain);
	for (int v = 0; v < MAX_VALUES; v++)
		if (session->status->calibration_valid >> v & 1)
			session->control->costs[entry][exit][v].whole =
				(probed[v] - plain[v]) / BATCH;
	return 0;
}

int session_calibrate(struct session *session)
{
	cpu_set_t allowed, here = {};
	int cpu = sched_getcpu(), error = 0;

	/* The counters are each one CPU's. */
	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_SET(cpu, &here);
	sched_setaffinity(0, sizeof(here), &here);
	for (int entry = 0; entry < TRAPS; entry++)
		for (int exit = 0; exit < TRAPS; exit++)
			if (session->stubs[entry][exit] && !error)
				error = calibrate_pair(session, cpu, entry, exit);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return error;
}
