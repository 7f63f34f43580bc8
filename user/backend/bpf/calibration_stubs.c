/* Maps the empty functions of calibration, and probes them. */
#include "backend/bpf/calibration_stubs.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/bpf/attach.h"
#include "backend/bpf/calibration_code.h"
#include "backend/bpf/targets.h"
#include "backend/bpf/tracepoints.h"
#include "sites/kernel_stubs.h"
#include "support/diag.h"

int stubs_plan(struct stubs *stubs, enum trap trap)
{
	struct probes *probes = stubs->probes;
	struct target *target = &stubs->in_kernel[trap];

	if (kernel_stub_target(trap, target))
		return -1;
	struct probed *probed = stubs->planned[trap] = probed_new(probes, target);

	probed->internal = true;
	if (trap == TRAP_FENTRY)
		probed_plan_fentry(probes, probed, target);
	return tracepoints_plan(probes, probed, target);
}

static int check_attached(const struct probed *probed)
{
	return probed->error ? fail("cannot calibrate: probing an empty function failed: %s",
				    strerror(probed->error))
			     : 0;
}

static int attach_kernel_stub(struct stubs *stubs, enum trap trap)
{
	struct probes *probes = stubs->probes;
	struct probed *probed = stubs->planned[trap];

	if (!probed) {
		if (kernel_stub_target(trap, &stubs->in_kernel[trap]))
			return -1;
		probed = probed_new(probes, &stubs->in_kernel[trap]);
	}
	probed->internal = true;
	stubs->attached[trap][trap] = true;
	attach_targets(probes, probed, &stubs->in_kernel[trap], 1, &probes->links);
	return check_attached(probed);
}

/*
 * The kernel looks a uprobe up in an rbtree, so a count of its instructions depends on the probe's
 * depth. A lone stub would be added at the tree's edge, deeper than any target.
 */
int stubs_copies(const struct stubs *stubs, enum trap entry)
{
	const struct probes *probes = stubs->probes;

	for (uint32_t v = 1; entry < TRAP_URETPROBE && v < probes->settings->values; v++)
		if (probes->settings->instructions >> v & 1 &&
		    !probes->plan->events->at[v].attr.exclude_kernel)
			return STUB_COPIES;
	return 1;
}

/* In a file of their own, so that they can be probed just as the targets are, for all users. */
static int map_stubs(struct stubs *stubs)
{
	size_t size = stub_size() * STUB_COPIES;
	bool written = true;
	int fd = memfd_create("funcstat-calibration", MFD_CLOEXEC);
	/* Where a program's own code is: the kernel finds the first mappings soonest. */
	void *low = (void *)((uintptr_t)stub_code / 2);

	stubs->file.fd = fd;
	APPEND(stubs->file.code, { .p_filesz = size });
	for (int copy = 0; copy < STUB_COPIES; copy++)
		written &= write(fd, stub_code, stub_size()) == (ssize_t)stub_size();
	if (!written || (stubs->code = mmap(low, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
					    0)) == MAP_FAILED)
		return fail("cannot calibrate: no executable memory: %s", error_text(errno));
	return 0;
}

/* Where handlers do a ret, most exits that need no step are such ones. */
static bool skips_exit(const struct stubs *stubs, enum trap exit)
{
	return exit == TRAP_EMULATED && stubs->probes->settings->writes_registers;
}

static const struct stub *stub_for(const struct stubs *stubs, enum trap entry, enum trap exit)
{
	return &calibration_stubs[entry][skips_exit(stubs, exit) ? SKIPPED_EXIT : exit];
}

static struct target describe_stub(struct stubs *stubs, enum trap entry, enum trap exit)
{
	const struct stub *stub = stub_for(stubs, entry, exit);
	struct target target = { .object = &stubs->file };
	bool hijacked = exit == TRAP_URETPROBE, skips = skips_exit(stubs, exit);

	for (size_t at = 0; at < stubs_copies(stubs, entry) * stub_size(); at += stub_size()) {
		APPEND(target.sites,
		       { at + stub->entry,
			 .site = { .flags = SITE_ENTER | (hijacked ? SITE_HIJACKED : 0),
				   .trap = entry } });
		APPEND(target.sites,
		       { at + (hijacked ? stub->entry : stub->exit),
			 .site = { .flags = SITE_LEAVE | (skips ? SITE_SKIPS : 0),
				   .trap = exit,
				   .instruction = skips ? INSTRUCTION_RET : INSTRUCTION_OTHER } });
	}
	return target;
}

static bool is_wanted(const struct stubs *stubs, int entry, int exit)
{
	const struct probes *probes = stubs->probes;
	bool jumps = false, uretprobes = false;

	for (uint32_t i = 0; !stubs->attached[entry][exit] && i < probes->targets; i++) {
		const struct probed *probed = &probes->probed[i];

		if (probed->internal || probed->error)
			continue;
		if (probed->pairs[entry][exit])
			return true;
		jumps |= probed->jumps;
		uretprobes |= probed->calls[TRAP_EMULATED][TRAP_URETPROBE] ||
			      probed->calls[TRAP_STEPPED][TRAP_URETPROBE];
	}
	/* A tail call joins any entry to any exit. */
	return jumps && entry < TRAP_URETPROBE && (exit < TRAP_URETPROBE || uretprobes);
}

static int attach_user_stubs(struct stubs *stubs)
{
	struct probes *probes = stubs->probes;
	struct probed *first = &probes->probed[probes->targets];
	struct targets targets = {};
	int error = stubs->code ? 0 : map_stubs(stubs);

	for (int i = 0; !error && i < TRAP_URETPROBE * USER_TRAPS; i++) {
		int entry = i / USER_TRAPS, exit = i % USER_TRAPS;

		if (!is_wanted(stubs, entry, exit))
			continue;
		probed_new(probes, APPEND(targets, describe_stub(stubs, entry, exit)))->internal =
			true;
		stubs->attached[entry][exit] = true;
	}
	attach_targets(probes, first, targets.at, targets.count, &probes->links);
	for (size_t i = 0; i < targets.count; i++)
		error = error ?: check_attached(&first[i]);
	targets_free(&targets);
	return error;
}

int stubs_attach(struct stubs *stubs)
{
	for (enum trap trap = TRAP_FENTRY; trap < TRAPS; trap++)
		if (is_wanted(stubs, trap, trap) && attach_kernel_stub(stubs, trap))
			return -1;
	return attach_user_stubs(stubs);
}

void stubs_close(struct stubs *stubs)
{
	if (stubs->file.code.count) {
		munmap(stubs->code, stub_size() * STUB_COPIES);
		close(stubs->file.fd);
	}
	free(stubs->file.code.at);
	for (int trap = 0; trap < TRAPS; trap++)
		target_free(&stubs->in_kernel[trap]);
}

static void call_kernel(long call)
{
	syscall(call, -1, 0);
}

/* Setting the thread's own name again passes a tracepoint that little else does. */
static void call_tracepoint(long option)
{
	static char name[COMM_SIZE];

	prctl(*name ? (int)option : PR_GET_NAME, name);
}

struct stub_call stubs_probed(const struct stubs *stubs, enum trap entry, enum trap exit, int copy)
{
	if (entry == TRAP_TRACEPOINT)
		return (struct stub_call){ call_tracepoint, PR_SET_NAME };
	if (entry > TRAP_URETPROBE)
		return (struct stub_call){ call_kernel, kernel_stub_call(entry) };
	return (struct stub_call){ stubs->code + copy * stub_size() +
				   stub_for(stubs, entry, exit)->entry };
}

struct stub_call stubs_twin(const struct stubs *stubs, enum trap entry, enum trap exit)
{
	if (entry == TRAP_TRACEPOINT)
		return (struct stub_call){ call_tracepoint, PR_GET_NAME };
	if (entry > TRAP_URETPROBE)
		return (struct stub_call){ call_kernel, kernel_stub_call(TRAPS) };
	return (struct stub_call){ stubs->code + stub_for(stubs, entry, exit)->twin };
}
