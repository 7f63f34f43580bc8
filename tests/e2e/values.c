/* Calls get the values that they have by construction. */
#include "e2e/e2e.h"

GUEST_TEST(recursion_gives_each_call)
{
	json_object *run = measure("fib descend -- ./recursion 1000");

	assert_calls(row(run, "fib"), 1973, 1973);
	assert_calls(row(run, "descend"), 1000, 1000);
	assert_string_equal(out, "610 999\n");
}

TEST(recursion_past_the_limits_is_counted)
{
	json_object *deep = row(measure("-e time descend -- ./recursion 4100"), "descend");

	assert_calls(deep, 4100, 4096);
	assert_int_equal(number(deep, "unmeasured/too_deep"), 4);
	deep = row(measure("-e time --return uretprobe descend -- ./recursion"), "descend");
	assert_calls(deep, 200, 64);
	assert_int_equal(number(deep, "unmeasured/too_deep"), 136);
}

GUEST_TEST(a_sleeping_call_is_not_charged_for_its_neighbour)
{
	for (const char **way = (const char *[]){ "sites", "uretprobe", NULL }; *way; way++) {
		json_object *touch =
			row(measure("--return %s -e page-faults touch -- ./faults", *way), "touch");

		assert_calls(touch, 200, 200);
		assert_always(touch, "page-faults", 37);
		assert_int_equal(number(touch, "events/page-faults/sum"), 7400);
	}
}

/* What a nested probe costs is calibrated on a CPU that others use too. */
TEST(a_neighbour_is_not_taken_for_the_cost_of_probes)
{
	need_host();
	for (int pause_us = 20; pause_us <= 80; pause_us *= 2) {
		pid_t neighbour = start_waiting("taskset 1 ./faults pester %d", pause_us);

		must("touch ready; taskset 1 funcstat stat --json -e faults outer touch_some -- "
		     "./faults nested");
		assert_always(row(parse_report(out), "outer"), "faults", 11);
		kill(neighbour, SIGKILL);
		finish(neighbour);
	}
}

TEST(threads_that_migrate_keep_their_own_counts)
{
	json_object *touch =
		row(measure("-e page-faults,migrations touch -- ./faults threads"), "touch");

	assert_calls(touch, 400, 400);
	assert_always(touch, "page-faults", 37);
	if (sysconf(_SC_NPROCESSORS_ONLN) > 1)
		assert_int_equal(number(touch, "events/migrations/p50"), 1);
}

TEST(older_kernels_ways_give_the_same_counts)
{
	json_object *touch =
		row(measure("--without uprobe-multi --without read-value --without atomics "
			    "-e page-faults touch -- ./faults threads"),
		    "touch");

	assert_calls(touch, 400, 400);
	assert_always(touch, "page-faults", 37);
}

TEST(self_leaves_nested_calls_out)
{
	json_object *run = measure("-e page-faults outer touch_some nest -- ./faults nested");
	json_object *nest = at(row(run, "nest"), "events/page-faults");

	assert_always(row(run, "outer"), "page-faults", 11);
	assert_int_equal(number(row(run, "outer"), "events/page-faults/self"), 50);
	assert_always(row(run, "touch_some"), "page-faults", 3);
	assert_int_equal(number(nest, "min"), 1);
	assert_int_equal(number(nest, "max"), 20);
	assert_int_equal(number(nest, "sum"), 10 * 210);
	assert_int_equal(number(nest, "self"), 10 * 20);
}

TEST(percentiles_are_within_two_percent)
{
	json_object *faults =
		at(measure("-e faults touch_some -- ./faults ramp"), "targets/0/events/faults");

	assert_int_equal(number(faults, "sum"), 200 * 201 / 2);
	assert_int_equal(number(faults, "min"), 1);
	assert_int_equal(number(faults, "max"), 200);
	assert_in_range(number(faults, "p50"), 98, 102);
	assert_in_range(number(faults, "p90"), 177, 183);
	assert_in_range(number(faults, "p99"), 195, 200);
}

GUEST_TEST(twelve_events_at_once)
{
	json_object *outer =
		row(measure("-e page-faults,page-faults:u,page-faults:k,minor-faults,major-faults "
			    "-e cs,migrations,task-clock,cpu-clock,alignment-faults "
			    "-e software/config=2/,off-cpu outer -- ./faults nested"),
		    "outer");

	assert_int_equal(json_object_object_length(at(outer, "events")), 13);
	assert_always(outer, "page-faults:u", 11);
	assert_always(outer, "page-faults:k", 0);
	assert_always(outer, "minor-faults", 11);
	assert_always(outer, "major-faults", 0);
	assert_always(outer, "software~1config=2~1", 11);
}

TEST(sleep_is_time_off_the_cpu)
{
	json_object *nap = at(measure("--off-cpu -e cs nap -- ./faults nap"), "targets/0/events");

	assert_true(number(nap, "time/min") >= 29000000);
	assert_in_range(number(nap, "off-cpu/sum"), 1, number(nap, "time/sum"));
	assert_true(number(nap, "cs/min") >= 1);
}

TEST(raw_subtracts_nothing)
{
	json_object *raw = at(measure("--raw -e time leaf -- ./plain"), "targets/0/events");

	assert_int_equal(json_object_object_length(raw), 1);
	assert_int_equal(number(raw, "time/floor"), 0);
	assert_true(number(raw, "time/min") > 0);
	assert_true(number(measure("leaf -- ./plain"), "targets/0/events/time/floor") > 0);
}

TEST(the_default_events_go_by_their_own_names)
{
	bool pmu = has("pmu"), tsc = !access("/sys/bus/event_source/devices/msr/events/tsc", F_OK);
	const char *name = pmu ? "cycles" : tsc ? "tsc" : "task-clock";
	json_object *events = at(measure("leaf -- ./plain"), "targets/0/events");

	assert_int_equal(json_object_object_length(events), pmu ? 3 : 2);
	assert_int_equal(number(at(events, name), "count"), 100);
	if (pmu)
		return;
	assert_string_equal(
		err, text("funcstat: this machine has no PMU, so %s stands in for cycles\n", name));
	refuses(1, text("no PMU, as is usual in a VM. Use %s", name),
		"stat -e cycles leaf -- ./plain");
}
