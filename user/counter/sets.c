/* Packs events into sets, by trying which of them the PMU counts together. */
#include "counter/sets.h"

#include <errno.h>
#include <sys/param.h>

#include "counter/counter.h"
#include "counter/pmu.h"
#include "runtime/own_counters.h"

#define EACH_BIT(v, mask)                                                                          \
	for (unsigned rest = mask, v; rest && (v = __builtin_ctz(rest), true); rest &= rest - 1)

/* As hooks open them. That takes no privilege, but tries only this thread's kind of core. */
static bool fit_on_thread(const struct events *events, uint32_t mask)
{
	struct arena_event wanted[MAX_VALUES] = {};
	struct core_kinds kinds = counter_kinds(events);
	struct counters counters = { .held = &(uint32_t){ 0 }, .left_out = ~mask };
	__u32 errors[MAX_VALUES] = {};
	bool fit = true;

	EACH_BIT (v, mask)
		wanted[v] = arena_event_of(&events->at[v].attr);
	counters_open(&counters, wanted, events->count, &kinds, errors);
	counters_close(&counters, true, true);
	EACH_BIT (v, mask)
		fit &= errors[v] != ENOSPC && errors[v] != EINVAL;
	return fit;
}

static bool fit_on_cpu(const struct events *events, uint32_t mask, int cpu)
{
	int fds[MAX_VALUES], count = 0;
	bool fit = true;

	EACH_BIT (v, mask)
		fit &= (fds[count++] = counter_open(&events->at[v], cpu)) >= 0 || errno != ENOSPC;
	while (count--)
		MACHINE(close, fds[count]);
	return fit;
}

static bool fit(const struct events *events, uint32_t mask)
{
	struct core_kinds kinds = counter_kinds(events);
	bool fit = fit_on_thread(events, mask);

	for (uint32_t kind = 0; fit && kind < kinds.count; kind++) {
		int cpu = 0;

		while (cpu < CORE_WORDS * 64 - 1 &&
		       !(kinds.at[kind].cpus[cpu / 64] >> cpu % 64 & 1))
			cpu++;
		fit = fit_on_cpu(events, mask, cpu);
	}
	return fit;
}

/* An event with its partners, and theirs. */
static uint32_t unit_of(unsigned first, const uint32_t *partners, uint32_t among)
{
	uint32_t unit = 1U << first;

	for (int round = 0; round < MAX_VALUES; round++)
		EACH_BIT (v, unit)
			unit |= partners[v] & among;
	return unit;
}

void sets_assign(struct events *events, uint32_t always, const uint32_t *partners)
{
	uint32_t sets[MAX_VALUES] = {}, left = 0;

	for (unsigned v = 0; v < events->count; v++)
		left |= (events->at[v].kind == EVENT_COUNTER &&
			 pmu_is_of_cpu(events->at[v].attr.type))
			<< v;
	if (__builtin_popcount(left) < 2 || fit(events, left))
		return;
	always &= left;
	left &= ~always;
	while (left) {
		unsigned first = __builtin_ctz(left), set = 0;
		uint32_t unit = unit_of(first, partners, left), nearest = partners[first] & left;

		if (!fit(events, always | unit))
			unit = 1U << first | (nearest & -nearest);
		if (!fit(events, always | unit))
			unit = 1U << first;
		while (sets[set] && !fit(events, always | sets[set] | unit))
			set++;
		sets[set] |= unit;
		left &= ~unit;
		EACH_BIT (v, unit)
			events->at[v].set = set + 1;
	}
}

unsigned sets_count(const struct events *events)
{
	unsigned count = 1;

	EACH (event, *events)
		count = MAX(count, event->set);
	return count;
}

uint32_t sets_others(const struct events *events, unsigned set)
{
	uint32_t others = 0;

	for (unsigned v = 0; v < events->count; v++)
		others |= (events->at[v].set && events->at[v].set != set + 1) << v;
	return others;
}
