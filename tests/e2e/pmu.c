/* Hardware counters. */
#include "e2e/e2e.h"

#define FUNCTIONS "two thousand forty_thousand caller sleeper -- ./shapes"

static void check_exact(const char *way)
{
	static const struct {
		const char *name;
		int calls, instructions, own;
	} known[] = { { "two", 100, 2, 2 },
		      { "thousand", 100, 1002, 1002 },
		      { "forty_thousand", 100, 40003, 40003 },
		      { "caller", 50, 41013, 6 },
		      { "sleeper", 50, 1002, 1002 } };
	json_object *run = measure("--return %s -e instructions:u,cycles:u " FUNCTIONS, way);

	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++) {
		json_object *target = row(run, known[i].name);

		assert_calls(target, known[i].calls, known[i].calls);
		assert_always(target, "instructions:u", known[i].instructions);
		assert_always(target, "cycles:u", known[i].instructions);
		assert_int_equal(number(target, "events/instructions:u/self"),
				 known[i].calls * known[i].own);
	}
}

ARM64_TEST(instructions_are_exact_by_return_sites)
{
	need_exact_pmu();
	check_exact(hooked ? "auto" : "sites");
}
UNDER_HOOKS("arm64", instructions_are_exact_by_return_sites)

ARM64_TEST(instructions_are_exact_by_uretprobe)
{
	need_exact_pmu();
	check_exact("uretprobe");
}

ARM64_TEST(instructions_are_exact_through_every_kind_of_exit)
{
	need_exact_pmu();
	json_object *run = measure("-e instructions:u only_returns falls_through loops_to_entry "
				   "tail_direct tail_indirect by_table -- ./shapes exits");

	assert_always(row(run, "only_returns"), "instructions:u", 1);
	assert_always(row(run, "falls_through"), "instructions:u", 2 + 1);
	assert_always(row(run, "loops_to_entry"), "instructions:u", 11);
	assert_always(row(run, "tail_direct"), "instructions:u", 2 + 3);
	assert_always(row(run, "tail_indirect"), "instructions:u", 2);
	assert_int_equal(number(row(run, "by_table"), "events/instructions:u/sum"), 5 * 5 + 5 * 7);
}
UNDER_HOOKS("arm64", instructions_are_exact_through_every_kind_of_exit)

ARM64_TEST(instructions_are_exact_along_a_chain_of_tail_calls)
{
	need_exact_pmu();
	json_object *by_return =
		measure("--return uretprobe -e instructions:u only_jumps -- ./tails");
	int64_t whole = number(by_return, "targets/0/events/instructions:u/max");

	assert_always(row(measure("-e instructions:u only_jumps -- ./tails"), "only_jumps"),
		      "instructions:u", whole);
	json_object *run = measure("-e instructions:u only_jumps first middle last -- ./tails");

	assert_always(row(run, "only_jumps"), "instructions:u", whole);
	assert_always(row(run, "first"), "instructions:u", whole - 1);
}

/* There an instruction takes a nanosecond, and a sleep takes just what was asked for. */
ARM64_TEST(time_and_off_cpu_are_bounded_where_the_clock_counts_instructions)
{
	need_exact_pmu();
	json_object *run = measure("--off-cpu -e cs nap -- ./faults nap");

	assert_in_range(number(run, "targets/0/events/time/p50"), 29500000, 30600000);
	assert_in_range(number(run, "targets/0/events/off-cpu/p50"), 29500000, 30600000);
	run = measure("--off-cpu forty_thousand caller -- ./shapes exits");
	assert_in_range(number(row(run, "forty_thousand"), "events/time/p50"), 39203, 40803);
	assert_in_range(number(row(run, "caller"), "events/time/p50"), 40193, 41833);
	assert_int_equal(number(row(run, "forty_thousand"), "events/off-cpu/p50"), 0);
}

ARM64_TEST(overhead_is_what_the_program_pays_by_its_own_clock)
{
	need_exact_pmu();
	must("./timed 2000");
	double alone = strtod(out, NULL);
	json_object *run = measure("-e time mix -- ./timed 2000");
	double paid = strtod(out, NULL) - alone;

	assert_in_range(number(run, "targets/0/overhead_ns"), 0.7 * paid, 1.3 * paid);
	assert_in_range(number(run, "targets/0/events/time/p50"), 0.95 * alone, 1.05 * alone);
}

ARM64_TEST(with_the_kernel_included_the_median_is_within_two_percent)
{
	need_exact_pmu();
	json_object *run = measure(FUNCTIONS);

	assert_in_range(number(row(run, "thousand"), "events/instructions/p50"), 982, 1022);
	assert_in_range(number(row(run, "forty_thousand"), "events/instructions/p50"), 39203,
			40803);
	assert_in_range(number(row(run, "thousand"), "events/cycles/p50"), 982, 1022);
	assert_in_range(number(row(run, "forty_thousand"), "events/cycles/p50"), 39203, 40803);
	run = measure("thousand -- ./shapes");
	assert_in_range(number(row(run, "thousand"), "events/instructions/p50"), 982, 1022);
}

ARM64_TEST(any_pmu_counts_instructions_and_gives_ipc)
{
	need(has("pmu"), "a PMU");
	json_object *run = measure("-e instructions:u forty_thousand -- ./shapes");

	assert_in_range(number(run, "targets/0/events/instructions:u/p50"), 39203, 40803);
	must("funcstat hist forty_thousand -- ./shapes");
	assert_contains(out, "100 calls, IPC ");
	assert_true(strstr(out, "cycles:") < strstr(out, "instructions:"));
}

ARM64_TEST(raw_pmu_and_vendor_names_count_the_same)
{
	need_exact_pmu();
	must("ls /sys/bus/event_source/devices | grep armv8");
	json_object *run = measure(
		"-e r08:u,inst_retired:u,INST_RETIRED:u,%.*s/event=8/u thousand -- ./shapes",
		(int)strlen(out) - 1, out);
	struct json_object_iter event;

	assert_int_equal(json_object_object_length(at(run, "targets/0/events")), 5);
	json_object_object_foreachC(at(run, "targets/0/events"),
				    event) if (strcmp(event.key, "time") != 0)
		assert_int_equal(number(event.val, "sum"), 100 * 1002);
}

ARM64_TEST(events_that_the_pmu_cannot_count_are_refused)
{
	need_exact_pmu();
	refuses(1, "does not support cache-misses", "stat -e cache-misses two -- ./shapes");
}

/* A CPU that has been offline has lost its counters. */
GUEST_TEST(a_counter_that_stops_gives_no_value)
{
	need_guest();
	need(sysconf(_SC_NPROCESSORS_ONLN) > 1, "two CPUs");
	pid_t target = start_waiting("./plain 50");
	pid_t funcstat =
		start("funcstat stat --json -o run.json -e task-clock leaf --ready-file live -p %d",
		      target);

	await("test -e live");
	must("cd /sys/devices/system/cpu/cpu1; echo 0 >online; echo 1 >online");
	must("taskset -p 2 %d; touch ready", target);
	assert_int_equal(finish(funcstat), 0);
	json_object *leaf = row(parse_report(read_file("run.json")), "leaf");

	assert_calls(leaf, 50, 50);
	assert_int_equal(number(leaf, "events/task-clock/count"), 0);
}

/* QEMU's PMU has six counters and one for cycles. All these count each instruction of user code. */
#define TEN "cycles:u,instructions:u,cpu-cycles:u,r8:u,r08:u,r008:u,r0008:u,r11:u,r011:u,r0011:u"

ARM64_TEST(events_that_take_turns_are_exact_in_every_call_that_has_them)
{
	need_exact_pmu();
	json_object *run = measure(
		"-e " TEN ",faults thousand caller -- sh -c 'for i in 1 2 3; do ./shapes; done'");

	assert_contains(err, "2 sets of them take turns");
	json_object_object_foreach(at(row(run, "thousand"), "events"), name, event)
	{
		if (!strchr(name, ':'))
			continue;
		json_object *caller =
			json_object_object_get(at(row(run, "caller"), "events"), name);

		assert_in_range(number(event, "count"), 20, 280);
		assert_int_equal(number(event, "min"), 1002);
		assert_int_equal(number(event, "max"), 1002);
		assert_int_equal(number(event, "sum"), 1002 * number(event, "count"));
		assert_int_equal(number(caller, "min"), 41013);
		assert_int_equal(number(caller, "max"), 41013);
	}
	assert_calls(row(run, "thousand"), 300, 300);
	assert_json(at(row(run, "thousand"), "metrics"), "{'ipc:u': 1}");
}
UNDER_HOOKS("arm64", events_that_take_turns_are_exact_in_every_call_that_has_them)

ARM64_TEST(a_metric_group_adds_its_events_and_its_ratio_in_every_format)
{
	need_exact_pmu();
	json_object *run = measure("-M ipc,cache forty_thousand -- ./shapes");

	assert_json(at(run, "events"), "['time', 'cycles', 'instructions']");
	assert_contains(err, "lacks the events of cache miss");
	assert_in_range(100 * json_object_get_double(at(run, "targets/0/metrics/ipc")), 98, 102);
	must("funcstat report --csv run.json | awk -F, 'NR < 3 { printf \"%%.1f %%s\\n\", $NF, NR "
	     "== 1 ? $NF : \"\" }'");
	assert_string_equal(out, "0.0 ipc\n1.0 \n");
	must("funcstat report --html run.json");
	assert_contains(out, "<button>IPC<");
	must("funcstat compare -M ipc -r 4 --json forty_thousand --old ./shapes --new ./shapes");
	json_object *ipc = at(keep_json(json_tokener_parse(out)), "changes/2/metrics/ipc");

	assert_in_range(100 * json_object_get_double(at(ipc, "new")), 98, 102);
	assert_string_equal(string(ipc, "verdict"), "same");
	refuses(2, "no metric group 'cash'", "stat -M cash two -- ./shapes");
}
