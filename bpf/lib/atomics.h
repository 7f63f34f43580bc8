/* Atomic operations that return a value. arm64 has them from Linux 5.18, and a lock before. */
#pragma once

#include "state.h"

enum {
	ATTEMPTS = 16
};

/* Those kernels do not preempt a handler, so the holder is only ever a few instructions away. */
GLOBAL int take_lock(void)
{
	__u32 key = 0;

	if (settings.has_atomics)
		return 0;
	for (int i = 0; i < ATTEMPTS * ATTEMPTS; i++)
		if (!bpf_map_update_elem(&lock, &key, &key, BPF_NOEXIST))
			break;
	return 0;
}

static __always_inline void drop_lock(void)
{
	__u32 key = 0;

	bpf_map_delete_elem(&lock, &key);
}

/* This and the next are also memory barriers. */
static __always_inline __u64 fetch_add(__u64 *place, __u64 amount)
{
	__u64 old;

	if (settings.has_atomics) {
		old = __sync_fetch_and_add(place, amount);
		/* Were the result unused, clang would pick the instruction that does not order. */
		asm volatile("" : "+r"(old));
		return old;
	}
	take_lock();
	old = ONCE(*place);
	ONCE(*place) = old + amount;
	drop_lock();
	return old;
}

static __always_inline void add_in_order(__u64 *place, __u64 amount)
{
	if (settings.has_atomics) {
		fetch_add(place, amount);
		return;
	}
	take_lock();
	ADD(*place, amount);
	drop_lock();
}

#define COMPARE_AND_SWAP(place, expected, wanted)                                                  \
	({                                                                                         \
		typeof(*(place)) found;                                                            \
		if (settings.has_atomics) {                                                        \
			found = __sync_val_compare_and_swap(place, expected, wanted);              \
		} else {                                                                           \
			take_lock();                                                               \
			found = ONCE(*(place));                                                    \
			if (found == (expected))                                                   \
				ONCE(*(place)) = wanted;                                           \
			drop_lock();                                                               \
		}                                                                                  \
		found;                                                                             \
	})

GLOBAL int raise_to(__u64 *place, __u64 value)
{
	if (!place)
		return 0;
	for (int i = 0; i < ATTEMPTS; i++) {
		__u64 seen = ONCE(*place);

		if (seen >= value || COMPARE_AND_SWAP(place, seen, value) == seen)
			break;
	}
	return 0;
}
