/* Counters on models of real machines. CPU 0 is of one kind of core, and 16 of the other. */
#include "harness.h"

#include <errno.h>
#include <unistd.h>

#include "counter/branch_records.h"
#include "counter/counter.h"
#include "counter/pmu.h"
#include "counter/sets.h"
#include "runtime/own_counters.h"
#include "unit/model.h"

static const struct model *const models[] = { &skylake,	   &alder_lake, &zen_4,	   &graviton,
					      &big_little, &apple,	&small_vm, NULL };

static int open_on(const char *name, int cpu)
{
	struct event event;

	assert_int_equal(event_parse(&event, name), 0);
	free(event.name);
	return counter_open(&event, cpu);
}

struct own {
	struct counters counters;
	__u32 errors[MAX_VALUES], held;
	uint64_t values[MAX_VALUES], lag;
};

static void open_own(struct own *own, const char *list, bool intruding)
{
	struct arena_event wanted[MAX_VALUES] = {};
	struct events events = {};

	assert_int_equal(events_add(&events, "time") || events_add(&events, list), 0);
	for (size_t v = 1; v < events.count; v++)
		wanted[v] = (struct arena_event){ events.at[v].attr.config,
						  .type = events.at[v].attr.type };
	struct core_kinds kinds = counter_kinds(&events);

	*own = (struct own){ .counters.intruding = intruding, .counters.held = &own->held };
	counters_open(&own->counters, wanted, events.count, &kinds, own->errors);
	events_free(&events);
}

static uint32_t read_own(struct own *own)
{
	return counters_read(&own->counters, true, own->values, &own->lag);
}

TEST(every_model_counts_the_default_events_on_every_cpu)
{
	for (const struct model *const *model = models; *model; model++) {
		model_use(*model);
		assert_true(counter_works("cycles"));
		assert_int_equal(counter_registers() != REGISTERS_NONE, !(*model)->no_registers);
		assert_int_equal(model_open_events(), 0);
		for (int cpu = 0; cpu <= 16; cpu += 16)
			if (open_on("cycles", cpu) < 0 || open_on("instructions", cpu) < 0)
				fail_msg("%s, CPU %d: %s", (*model)->name, cpu, strerror(errno));
	}
	model_use(NULL);
}

TEST(a_full_pmu_is_an_error_and_never_a_counter_that_stands_still)
{
	static const struct {
		const struct model *model;
		int room;
	} cases[] = { { &skylake, 4 },
		      { &alder_lake, 8 },
		      { &zen_4, 5 },
		      { &graviton, 6 },
		      { &small_vm, 2 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int opened = 0;

		model_use(cases[i].model);
		while (open_on("branch-misses", 0) >= 0)
			opened++;
		assert_int_equal(errno, ENOSPC);
		assert_int_equal(opened, cases[i].room);
	}
	model_use(NULL);
}

TEST(a_threads_counters_that_find_no_room_give_the_cause)
{
	const char *names[] = { "cycles", "instructions", "branches" };
	struct own own;

	model_use(&zen_4);
	open_own(&own, "cycles,instructions,branches", false);
	assert_int_equal(read_own(&own), 0xe);
	counters_close(&own.counters, true, true);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_true(open_on(names[i], 0) >= 0);
	open_own(&own, "cycles,instructions,branches", false);
	assert_int_equal(read_own(&own), 0);
	assert_int_equal(own.errors[1], ENOSPC);
	assert_int_equal(own.errors[3], ENOSPC);
	model_use(NULL);
}

static void check_call_on(struct own *own, int cpu)
{
	model_run(cpu, 5);
	assert_int_equal(read_own(own), 6);
	struct own before = *own;

	model_run(cpu, 1234);
	assert_int_equal(read_own(own), 6);
	assert_int_equal(own->values[1] - before.values[1], 1234);
	assert_int_equal(own->values[2] - before.values[2], 1234);
	assert_int_equal(own->lag, before.lag);
}

TEST(a_thread_counts_on_each_kind_of_core_and_not_across_them)
{
	struct own own;

	for (int i = 0; models[i / 2]; i++) {
		model_use(models[i / 2]);
		open_own(&own, "cycles,instructions", i % 2);
		assert_int_equal(own.errors[1] | own.errors[2], 0);
		check_call_on(&own, 0);
		uint64_t first = own.lag;

		check_call_on(&own, 16);
		assert_int_equal(own.lag != first, !!models[i / 2]->pmus[1].name);
		/* It has been away and is back, with a gap in its counts. */
		check_call_on(&own, 0);
		assert_int_equal(own.lag != first, !!models[i / 2]->pmus[1].name);
		counters_close(&own.counters, true, true);
		assert_int_equal(model_open_events(), 0);
	}
	model_use(NULL);
}

static void migrate(void)
{
	model_run(1, 40);
}

TEST(a_register_is_read_across_a_wrap_and_a_change_of_its_page)
{
	struct own own;

	for (int i = 0; i < 2; i++) {
		model_use(i ? &skylake : &graviton);
		open_own(&own, "cycles", true);
		/* The register starts just below its top. */
		for (uint64_t count = 0; count < 3000; count += 100) {
			assert_int_equal(read_own(&own), 2);
			assert_int_equal(own.values[1], count);
			model_run(0, 100);
		}
		model_interruption = migrate;
		assert_int_equal(read_own(&own), 2);
		assert_int_equal(own.values[1], 3040);
		own.counters.groups[0].at[0].page->index = 0;
		assert_int_equal(read_own(&own), 0);
	}
	model_use(NULL);
}

TEST(a_raw_event_is_of_one_kind_of_core)
{
	struct own own;

	model_use(&alder_lake);
	assert_true(open_on("r1a8", 0) >= 0);
	assert_true(open_on("r1a8", 16) < 0 && counter_is_elsewhere(errno, 16));
	open_own(&own, "cycles,r1a8", false);
	assert_int_equal(read_own(&own), 6);
	model_run(16, 1);
	assert_int_equal(read_own(&own), 2);
	assert_int_equal(own.errors[2], 0);
	model_use(NULL);
}

TEST(a_raw_event_leads_no_other_kinds_group)
{
	struct own own;

	model_use(&alder_lake);
	open_own(&own, "r1a8,cycles,instructions", false);
	assert_int_equal(read_own(&own), 0xe);
	model_run(16, 1);
	assert_int_equal(read_own(&own), 0xc);
	model_use(&big_little);
	open_own(&own, "r11,instructions", false);
	model_run(16, 1);
	assert_int_equal(read_own(&own), 6);
	model_use(NULL);
}

static void exit_to_hypervisor(void)
{
	usleep(20);
	model_interruption = exit_to_hypervisor;
}

TEST(registers_that_a_hypervisor_traps_are_not_cheap)
{
	model_use(&small_vm);
	model_interruption = exit_to_hypervisor;
	assert_int_equal(counter_registers(), REGISTERS_TRAPPED);
	model_interruption = NULL;
	model_use(NULL);
}

TEST(counters_whose_page_cannot_be_locked_say_so)
{
	struct own own;

	model_use(&skylake);
	model_locks_no_page = true;
	open_own(&own, "cycles,instructions", true);
	model_locks_no_page = false;
	assert_int_equal(own.errors[0], EPERM);
	check_call_on(&own, 0);
	model_use(NULL);
}

TEST(events_never_asks_a_cpu_for_each_occurrence)
{
	const char *names[] = { "branches:u", "cache-misses", "r00c4:u", "cpu/config=0xc4/u" };
	struct event event;

	model_use(&skylake);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_int_equal(event_parse(&event, names[i]), 0);
		assert_true(sampler_period(&event) >= 10000);
		assert_true(sampler_open(&event, 0, sampler_period(&event), false) >= 0);
		assert_true(sampler_open(&event, 0, 1, false) < 0 && errno == ERANGE);
		free(event.name);
	}
	assert_false(model_traces_branches());
	struct perf_event_attr attr = branch_trace_attr();

	assert_true(perf_open_for(0, &attr, 0) >= 0 && model_traces_branches());
	model_use(NULL);
}

TEST(top_samples_the_clock_where_counters_leave_no_room)
{
	struct events events = {};

	events_add(&events, "time,cycles,instructions");
	model_use(&small_vm);
	assert_string_equal(counter_for_samples(&events), "cpu-clock");
	assert_int_equal(model_open_events(), 0);
	model_use(&skylake);
	assert_string_equal(counter_for_samples(&events), "cycles");
	model_use(NULL);
	events_free(&events);
}

TEST(branch_stacks_open_on_each_kind_of_core_and_on_zen_3)
{
	const struct model *const having[] = { &skylake, &alder_lake, &zen_3, &zen_4 };

	for (size_t i = 0; i < ARRAY_SIZE(having); i++) {
		model_use(having[i]);
		assert_true(branch_stack_open(false, 0) >= 0 && branch_stack_open(false, 16) >= 0);
	}
	model_use(&graviton);
	assert_true(branch_stack_open(false, 0) < 0);
	model_use(NULL);
}

#define MANY                                                                                       \
	"cycles,instructions,branches,branch-misses,cache-references,cache-misses,L1-dcache-"      \
	"loads,L1-dcache-load-misses,dTLB-loads,dTLB-load-misses,page-faults"

/* Each set is opened as probes do and as hooks do, on both kinds of core, and has to count. */
static void check_set(const struct events *events, unsigned set)
{
	struct arena_event wanted[MAX_VALUES] = {};
	struct core_kinds kinds = counter_kinds(events);
	uint32_t off = sets_others(events, set), on = ((1 << events->count) - 2) & ~off;
	struct own own = { .counters = { .left_out = off, .held = &own.held } };

	for (int cpu = 0; cpu <= 16; cpu += 16) {
		int fds[MAX_VALUES];

		for (size_t v = 1; v < events->count; v++)
			if (on >> v & 1)
				assert_true((fds[v] = counter_open(&events->at[v], cpu)) >= 0);
		for (size_t v = 1; v < events->count; v++)
			if (on >> v & 1)
				MACHINE(close, fds[v]);
	}
	for (size_t v = 1; v < events->count; v++)
		wanted[v] = arena_event_of(&events->at[v].attr);
	counters_open(&own.counters, wanted, events->count, &kinds, own.errors);
	for (int cpu = 0; cpu <= 16; cpu += 16) {
		model_run(cpu, 1);
		assert_int_equal(read_own(&own), on);
	}
	model_run(0, 1);
	counters_close(&own.counters, true, true);
}

TEST(sets_fit_each_model_and_keep_a_ratios_events_together)
{
	static const struct {
		const struct model *model;
		unsigned sets;
	} cases[] = { { &skylake, 3 },
		      { &alder_lake, 2 },
		      { &zen_4, 3 },
		      { &graviton, 2 },
		      { &small_vm, 5 } };
	uint32_t partners[MAX_VALUES] = {};

	for (int v = 1; v <= 10; v++)
		partners[v] = 1 << (v % 2 ? v + 1 : v - 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct events events = {};

		model_use(cases[i].model);
		assert_int_equal(events_add(&events, "time," MANY), 0);
		sets_assign(&events, 0, partners);
		assert_int_equal(model_open_events(), 0);
		assert_int_equal(sets_count(&events), cases[i].sets);
		for (int v = 1; v <= 10; v += 2) {
			assert_int_not_equal(events.at[v].set, 0);
			assert_int_equal(events.at[v].set, events.at[v + 1].set);
		}
		assert_int_equal(events.at[11].set, 0);
		for (unsigned set = 0; set < cases[i].sets; set++)
			check_set(&events, set);
		events_free(&events);
	}
	model_use(NULL);
}

TEST(events_that_fit_or_decide_on_calls_take_no_turns)
{
	uint32_t partners[MAX_VALUES] = {};
	struct events few = {}, many = {};

	model_use(&skylake);
	assert_int_equal(events_add(&few, "time,cycles,instructions,branches") ||
				 events_add(&many, "time," MANY),
			 0);
	sets_assign(&few, 0, partners);
	assert_int_equal(sets_others(&few, 0) | few.at[1].set, 0);
	sets_assign(&many, 1 << 3, partners);
	assert_int_equal(many.at[3].set, 0);
	for (unsigned set = 0; set < sets_count(&many); set++)
		check_set(&many, set);
	events_free(&few);
	events_free(&many);
	model_use(NULL);
}
