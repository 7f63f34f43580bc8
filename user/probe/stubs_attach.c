/* Probes empty functions in each of the ways that the targets are probed. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/internal.h"
#include "probe/stubs.h"
#include "sites/kernel_stubs.h"
#include "support/diag.h"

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

/*
 * The kernel finds a probe in a tree, so a count of its instructions depends on the probe's depth.
 * A lone stub would be added at the tree's edge, deeper than any target.
 */
int stub_copies(const struct session *session)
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
