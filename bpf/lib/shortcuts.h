/* Remembers the rows of calls whose label follows from one register. */
#pragma once

#include "state.h"

/* A row shares one word with its site and key, so that no CPU sees one without the others. */
enum {
	SHORTCUT_FIELD = 21,
	SHORTCUT_LIMIT = 1 << SHORTCUT_FIELD,
	SHORTCUT_BITS = 10,
	TELLS_POWERS_APART = 67, /* each power of two leaves another remainder */
};

static __u64 shortcuts[1 << SHORTCUT_BITS];

static __always_inline __u64 *place_of_shortcut(__u64 name)
{
	return &shortcuts[name * 0x9e3779b97f4a7c15 >> (64 - SHORTCUT_BITS)];
}

/* Returns true if the call's row is known, and then nothing needs to be worked out. */
static __always_inline bool take_shortcut(struct thread *thread, const struct site *site)
{
	const struct formula *formula = element(&formulas, site->formula);
	__u64 key, word;

	if (!formula || !formula->shortcut || thread->hit.site >= SHORTCUT_LIMIT ||
	    bpf_probe_read_kernel(&key, sizeof(key),
				  (__u64 *)thread->hit.registers + formula->operations[1].at))
		return false;
	key = cut_field(&formula->operations[1], key);
	if (formula->shortcut == SHORTCUT_LOG2)
		key = power_at_or_below(key) % TELLS_POWERS_APART;
	if (key >= SHORTCUT_LIMIT)
		return false;
	thread->shortcut = ((key + 1) << SHORTCUT_FIELD | thread->hit.site) << SHORTCUT_FIELD;
	word = ONCE(*place_of_shortcut(thread->shortcut));
	if ((word ^ thread->shortcut) >= SHORTCUT_LIMIT)
		return false;
	thread->shortcut = word;
	return true;
}

/* Or 0, which is never a keyed row. */
static __always_inline __u32 shortcut_row(const struct thread *thread)
{
	return settings.shortcuts ? thread->shortcut % SHORTCUT_LIMIT : 0;
}

static __always_inline __u32 remember_row(const struct thread *thread, __u32 row)
{
	if (settings.shortcuts && thread->shortcut && row >= settings.first_keyed_row &&
	    row < SHORTCUT_LIMIT)
		ONCE(*place_of_shortcut(thread->shortcut)) = thread->shortcut | row;
	return row;
}
