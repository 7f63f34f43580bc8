/* What the runtime knows of its process. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "runtime/hooks/internal.h"

enum {
	SHARE_OF_LIMIT = 8 /* the plan takes at most 1 in this many bytes of `ulimit -v` */
};

struct process process;

/* Twice the size, as the runtime itself is aligned only to a page. */
static bool unjumped_storage[2 * HOOK_POSITIONS];

static bool needs_care(const struct hook_plan *plan)
{
	return plan->values > 1 || plan->minimum[0] || plan->skip || plan->limit || plan->records ||
	       plan->patterns || plan->raw || plan->given_size || plan->reads_memory;
}

/* Returns its address, or a negative errno. */
static long map_whole(int fd, int protection)
{
	struct stat status = {};
	struct rlimit space = { RLIM_INFINITY };

	SYS(fstat, fd, (long)&status);
	SYS(prlimit64, 0, RLIMIT_AS, 0, (long)&space);
	if ((rlim_t)status.st_size > space.rlim_cur / SHARE_OF_LIMIT)
		return -ENOMEM;
	long start = SYS(mmap, 0, status.st_size, protection, MAP_SHARED, fd);

	if (start > 0) {
		SYS(madvise, start, status.st_size, MADV_DONTDUMP);
		SYS(munlock, start, status.st_size);
	}
	return start;
}

static long map_memories(const int fds[HOOK_MEMORIES])
{
	long plan = map_whole(fds[MEMORY_PLAN], PROT_READ);

	if (plan <= 0)
		return plan ?: -ENOMEM;
	process.hooks = (const struct hooks *)plan;
	process.plan = process.hooks->plan;
	long run_counters = map_whole(fds[MEMORY_RUN_COUNTERS], PROT_READ | PROT_WRITE);

	if (run_counters <= 0)
		return run_counters ?: -ENOMEM;
	process.run_counters = (struct run_counters *)run_counters;
	return results_adopt(fds[MEMORY_RESULTS]);
}

/* A hook looks its site up before it reads the counters, which would see the page fault. */
static void touch_sites(void)
{
	const volatile char *sites = (const volatile char *)process.sites;
	size_t size =
		process.plan.values > 1 ? process.plan.site_count * sizeof(*process.sites) : 0;

	for (size_t at = 0; at < size; at += HOOK_UNIT)
		(void)sites[at];
}

static long map_slots(void)
{
	long size = HOOK_SLOT_COUNT * sizeof(struct hook_tally *);

	if (!process.plan.tallies)
		return 0;
	process.slots = map_memory(0, size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	if (!process.slots)
		return -ENOMEM;
	SYS(munlock, (long)process.slots, size);
	return SYS(madvise, (long)process.slots, size, MADV_WIPEONFORK);
}

long process_join(const int fds[HOOK_MEMORIES], struct unforked *unforked)
{
	int clock = PR_TSC_ENABLE;

	SYS(prctl, PR_GET_TSC, (long)&clock);
	long error = clock != PR_TSC_ENABLE
			     ? -EPERM
			     : SYS(madvise, (long)unforked, sizeof(*unforked), MADV_WIPEONFORK)
				       ?: map_memories(fds) ?: map_slots();

	if (error)
		return error;
	process.unforked = unforked;
	unforked->number = process.number = FIRST_PROCESS;
	SYS(prctl, PR_GET_NAME, (long)process.comm);
	process.sites = planned(process.plan.sites);
	touch_sites();
	process.unjumped = unjumped_storage + -(uintptr_t)unjumped_storage % HOOK_POSITIONS;
	__builtin_memset(process.unjumped, true, HOOK_POSITIONS);
	process.careful = needs_care(&process.plan);
	trampolines_choose_gates();
	return 0;
}

/* A larger file than `ulimit -f` allows would cost the process a signal. */
static long make_results(long socket)
{
	struct rlimit files = {};
	long fd = SYS(memfd_create, (long)RESULTS_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return fd;
	SYS(prlimit64, 0, RLIMIT_FSIZE, 0, (long)&files);
	long error =
		SYS(ftruncate, fd, files.rlim_cur < RESULTS_SIZE ? (long)files.rlim_cur : RESULTS_SIZE)
			?: SYS(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
			?: results_adopt(fd)
			?: control_request_plan(socket, process.plan.token, KNOCK_RESULTS, (int)fd);

	SYS(close, fd);
	return error;
}

/* It never waits for funcstat. A chroot hides the control socket's path, and a network namespace
 * its name. */
static long hand_in_results(void)
{
	long socket = process.plan.control_path
			      ? control_connect(planned(process.plan.control_path), false)
			      : -ENOENT;

	if (socket < 0)
		socket = control_connect(planned(process.plan.control_name), true);
	if (socket < 0)
		return socket;
	long error = make_results(socket);

	SYS(close, socket);
	return error;
}

void process_settle(void)
{
	if (!SWAP_IF(process.unforked->number, 0, SETTLING))
		return;
	process.results = NULL;
	if (process.plan.only_pid) {
		FETCH_ADD(process.run_counters->unfollowed, 1);
	} else {
		long error = process.sealed ? 0 : hand_in_results();

		touch_sites();
		if (process.sealed || error) {
			process.results = NULL;
			process.run_counters->unattached_error = -error;
			FETCH_ADD(process.run_counters->unattached, 1);
		}
	}
	STORE(process.unforked->number, ++process.number);
}

/* funcstat checks that the address is in that file's code. */
void process_name_caller(struct hook_row *row)
{
	uint32_t file = 0;

	row->caller_at = UINT64_MAX;
	for (const struct hook_loaded *loaded = process.files; loaded && loaded->file; loaded++) {
		if (loaded->bias <= row->caller && row->caller - loaded->bias < row->caller_at) {
			row->caller_at = row->caller - loaded->bias;
			file = loaded->file;
		}
	}
	row->caller_file = file ? name_of_file(file) : 0;
}
