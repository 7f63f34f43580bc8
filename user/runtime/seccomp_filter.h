/* Whether a seccomp filter lets a system call go on or fail, whatever its arguments are. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The system calls of the hooks themselves, of a child that they follow, and of counters. */
#define CALLS_OF_HOOKS(CALL)                                                                       \
	CALL(mmap), CALL(munmap), CALL(mremap), CALL(munlock), CALL(prlimit64), CALL(prctl),       \
		CALL(getpid), CALL(gettid), CALL(tgkill), CALL(getcpu), CALL(rt_sigprocmask),      \
		CALL(sigaltstack), CALL(readlinkat)
#define CALLS_OF_CHILDREN(CALL)                                                                    \
	CALL(socket), CALL(connect), CALL(sendmsg), CALL(memfd_create), CALL(ftruncate),           \
		CALL(fcntl), CALL(fstat), CALL(madvise), CALL(close)
#define CALLS_OF_COUNTERS(CALL)                                                                    \
	CALL(perf_event_open), CALL(ioctl), CALL(fcntl), CALL(read), CALL(close)

/* What is known of the accumulator before an instruction, over all ways to it. */
struct knowledge {
	bool reached, known;
	uint32_t value;
};

static inline void reach(struct knowledge *next, struct knowledge now)
{
	now.known &= !next->reached || (next->known && next->value == now.value);
	*next = now;
}

static inline bool jump_is_taken(const struct sock_filter *jump, uint32_t value)
{
	switch (BPF_OP(jump->code)) {
	case BPF_JEQ:
		return value == jump->k;
	case BPF_JGT:
		return value > jump->k;
	case BPF_JGE:
		return value >= jump->k;
	default:
		return value & jump->k;
	}
}

static inline void follow_jump(const struct sock_filter *jump, struct knowledge *here, size_t left)
{
	bool decided = here->known && BPF_SRC(jump->code) == BPF_K;

	if (BPF_OP(jump->code) == BPF_JA) {
		if (jump->k < left)
			reach(here + 1 + jump->k, *here);
		return;
	}
	if (jump->jt < left && (!decided || jump_is_taken(jump, here->value)))
		reach(here + 1 + jump->jt, *here);
	if (jump->jf < left && (!decided || !jump_is_taken(jump, here->value)))
		reach(here + 1 + jump->jf, *here);
}

static inline bool is_harmless(const struct sock_filter *end)
{
	uint32_t action = end->k & SECCOMP_RET_ACTION_FULL;

	return BPF_RVAL(end->code) == BPF_K &&
	       (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
		action == SECCOMP_RET_ERRNO);
}

/* Its jumps all go forward, so one pass sees every way. `before` has `length` + 1 items. */
static inline bool filter_ends_badly(const struct sock_filter *filter, size_t length, uint32_t arch,
				     long number, struct knowledge *before)
{
	for (size_t i = 0; i <= length; i++)
		before[i] = (struct knowledge){ .reached = !i };
	for (size_t i = 0; i < length; i++) {
		const struct sock_filter *step = &filter[i];
		bool loads = step->code == (BPF_LD | BPF_W | BPF_ABS),
		     of_number = loads && step->k == offsetof(struct seccomp_data, nr),
		     of_arch = loads && step->k == offsetof(struct seccomp_data, arch);

		if (!before[i].reached)
			continue;
		if (BPF_CLASS(step->code) == BPF_RET && !is_harmless(step))
			return true;
		if (BPF_CLASS(step->code) == BPF_JMP)
			follow_jump(step, &before[i], length - i);
		else if (BPF_CLASS(step->code) != BPF_RET)
			reach(&before[i + 1], (struct knowledge){ true, of_number || of_arch,
								  of_arch ? arch : number });
	}
	return before[length].reached;
}
