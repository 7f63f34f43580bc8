/*
 * A seccomp filter may kill for any system call, and the strict mode forbids the clock as well. So
 * the runtime stops both before a filter is set, and stays stopped unless that one turns out
 * harmless.
 */
#include <linux/audit.h>
#include <sys/prctl.h>

#include "runtime/hooks/internal.h"
#include "runtime/seccomp_filter.h"

#ifdef __x86_64__
#define THIS_ARCH AUDIT_ARCH_X86_64
#else
#define THIS_ARCH AUDIT_ARCH_AARCH64
#endif

#define NUMBER(name) SYS_##name

/* The last ones are for libraries that are loaded later, and for exec. */
static const short always[] = { CALLS_OF_HOOKS(NUMBER),
				CALLS_OF_CHILDREN(NUMBER),
				SYS_openat,
				SYS_pread64,
				SYS_newfstatat,
				SYS_mprotect,
				SYS_faccessat };
static const short for_counters[] = { CALLS_OF_COUNTERS(NUMBER) };

static void seal(void)
{
	if (!process.sealed && !(LOAD(process.hooks->head.holder) & FUTEX_OWNER_DIED)) {
		thread_prepare();
		if (process.results && process.unforked->number == process.number)
			pools_reserve();
	}
	FETCH_ADD(process.sealed, 1);
}

void seal_for_good(void)
{
	if (process.sealed && process.filtered)
		return;
	seal();
	process.filtered = true;
	FETCH_ADD(process.run_counters->sealed, 1);
}

static void attempt(bool stops_clock, uint64_t filter)
{
	seal();
	local.attempt.seals = true;
	local.attempt.stops_clock = stops_clock;
	local.attempt.filter = (const struct sock_fprog *)filter;
	if (stops_clock && !FETCH_ADD(process.clockless, 1))
		trampolines_choose_gates();
}

/* Libraries probe for seccomp with calls that can only fail, and those need no such stop. */
void see_seccomp(uint32_t operation, uint32_t flags, uint64_t filter)
{
	if (operation == SECCOMP_SET_MODE_STRICT && !flags && !filter)
		attempt(true, 0);
	else if (operation == SECCOMP_SET_MODE_FILTER && filter)
		attempt(false, filter);
}

void see_prctl(int option, uint64_t mode, uint64_t filter)
{
	if ((option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT) ||
	    (option == PR_SET_TSC && mode == PR_TSC_SIGSEGV))
		attempt(true, 0);
	else if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER)
		see_seccomp(SECCOMP_SET_MODE_FILTER, 0, filter);
}

static bool spares(const struct sock_fprog *filter, struct knowledge *scratch, const short *calls,
		   size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (filter_ends_badly(filter->filter, filter->len, THIS_ARCH, calls[i], scratch))
			return false;
	return true;
}

/* The kernel has just taken it, so it can be read. */
static bool is_harmless_filter(const struct sock_fprog *filter)
{
	struct knowledge *scratch = take_own((filter->len + 1) * sizeof(*scratch));

	return scratch && spares(filter, scratch, always, sizeof(always) / sizeof(*always)) &&
	       spares(filter, scratch, for_counters,
		      process.plan.values > 1 ? sizeof(for_counters) / sizeof(*for_counters) : 0) &&
	       spares(filter, scratch, &(short){ SYS_clock_gettime }, process.plan.budget > 0) &&
	       spares(filter, scratch, &(short){ SYS_futex }, process.plan.waits) &&
	       spares(filter, scratch, &(short){ SYS_process_vm_readv },
		      process.plan.may_read_memory);
}

void see_outcome(bool failed)
{
	struct attempt made = local.attempt;

	local.attempt.seals = false;
	process.filtered |= !failed;
	if (failed && made.stops_clock && FETCH_ADD(process.clockless, -1) == 1)
		trampolines_choose_gates();
	if (failed || (made.filter && is_harmless_filter(made.filter)))
		FETCH_ADD(process.sealed, -1);
	else
		FETCH_ADD(*(made.stops_clock ? &process.run_counters->clockless
					     : &process.run_counters->sealed),
			  1);
}
