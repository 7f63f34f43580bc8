/* Whose calls count, when, and in which row. */
#include <sched.h>

#include "e2e/e2e.h"

TEST(only_the_given_processes_count)
{
	pid_t first = start_waiting("./plain 10 2"), second = start_waiting("./plain 200");

	start_waiting("./plain 3000");
	json_object *run = measure("--by process leaf -p %d,%d --ready-file ready", first, second);

	assert_int_equal(row_count(run), 2);
	assert_calls(row_with(run, "pid", text("%d", first)), 30, 30);
	assert_calls(row_with(run, "process", text("plain %d", second)), 200, 200);
}

TEST(only_the_given_thread_counts)
{
	pid_t target = start_waiting("./plain 10 3");

	await("test $(ls /proc/%d/task | wc -l) = 4", target);
	must("ls /proc/%d/task | sort -n | sed -n 3p", target);
	long second = strtol(out, NULL, 10);

	refuses(1, "Use -t for it", text("stat leaf -p %ld", second));
	json_object *run = measure("--by thread leaf -t %ld --ready-file ready", second);

	assert_int_equal(row_count(run), 1);
	assert_calls(row_with(run, "tid", text("%ld", second)), 20, 20);
}

TEST(a_command_is_followed_into_its_threads_and_children)
{
	start("./plain slowly >/dev/null");
	json_object *run =
		measure("./plain:leaf -- sh -c './plain 10 2; (./plain 7 & wait); true'");

	assert_calls(row(run, "leaf"), 37, 37);
	run = measure("--no-inherit ./plain:leaf -- sh -c './plain 10; exec ./plain 7'");
	assert_calls(row(run, "leaf"), 7, 7);
}

TEST(a_command_counts_from_its_first_instruction)
{
	json_object *run = measure("-e time __libc_start_main main -- ./plain");

	assert_calls(row(run, "main"), 1, 1);
	assert_calls(row(run, "__libc_start_main"), 1, 0);
}

TEST(rows_by_thread_and_by_caller)
{
	json_object *run = measure("-e time --by thread leaf -- ./plain 100 3");
	int64_t seen = 0;

	for (size_t i = 0; i < row_count(run); i++)
		seen |= 1 << number(run, text("targets/%zu/calls", i)) / 100;
	assert_int_equal(row_count(run), 3);
	assert_int_equal(seen, 2 | 4 | 8);
	run = measure("-e time --by caller ./plain:leaf -- sh -c './plain 100; ./plain 20'");
	assert_int_equal(row_count(run), 2);
	assert_calls(row_with(run, "caller", "from_left"), 30, 30);
	assert_calls(row_with(run, "caller", "from_right"), 90, 90);
}

TEST(calls_by_cpu)
{
	const char *both = "./plain:leaf -- sh -c 'taskset 1 ./plain 11; taskset 2 ./plain 22'";
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	need(CPU_ISSET(0, &cpus) && CPU_ISSET(1, &cpus), "two CPUs");
	json_object *run = measure("-e time --by cpu %s", both);

	assert_calls(row_with(run, "cpu", "0"), 11, 11);
	assert_calls(row_with(run, "cpu", "1"), 22, 22);
	assert_calls(row(measure("-e time -C 1 %s", both), "leaf"), 22, 22);
}

GUEST_TEST(calls_by_cgroup_of_everyone)
{
	need_guest();
	must("mkdir -p /sys/fs/cgroup/a/below /sys/fs/cgroup/b");
	pid_t split = start(
		"funcstat stat --json -e time ./plain:leaf --by cgroup --ready-file 1 >split");
	pid_t only = start("funcstat stat --json -e time ./plain:leaf -G a --ready-file 2 >only");

	await("test -e 1 -a -e 2");
	must("for move in a:1 a/below:20 b:300; do "
	     "echo $$ >/sys/fs/cgroup/${move%%:*}/cgroup.procs; ./plain ${move#*:}; done");
	kill(split, SIGINT);
	kill(only, SIGINT);
	assert_int_equal(finish(split) | finish(only), 0);
	assert_calls(row(parse_report(read_file("only")), "leaf"), 21, 21);
	assert_calls(row_with(parse_report(read_file("split")), "cgroup", "/a/below"), 20, 20);
	assert_calls(row_with(parse_report(read_file("split")), "cgroup", "/b"), 300, 300);
}

/* Call n of the ramp takes n faults. */
TEST(skip_and_limit_pick_exact_calls)
{
	pid_t target = start("./plain 0 2 >/dev/null");

	await("test $(ls /proc/%d/task | wc -l) = 3", target);
	assert_calls(row(measure("-n 7 leaf -p %d", target), "leaf"), 7, 7);
	kill(target, SIGKILL);
	json_object *some = row(measure("-e faults --skip 170 -n 20 touch_some -- ./faults ramp"),
				"touch_some");

	assert_calls(some, 20, 20);
	assert_int_equal(number(some, "events/faults/min"), 171);
	assert_int_equal(number(some, "events/faults/max"), 190);
}

TEST(delay_and_duration)
{
	assert_calls(row(measure("-e time -D 1h leaf -- ./plain"), "leaf"), 0, 0);
	assert_contains(err, "before the delay");
	pid_t target = start("./plain slowly >/dev/null");

	await("grep -q plain /proc/%d/comm", target);
	json_object *run = measure("-e time -D 100 -d 0.3 leaf -p %d", target);

	assert_true(number(run, "duration_ns") >= 300000000);
	assert_int_equal(kill(target, 0), 0);
	/* The command is still running at the end of -d. */
	assert_int_equal(sh("funcstat stat -e time -d 0.2 leaf -- ./plain slowly"), 128 + SIGTERM);
	assert_contains(out, "leaf");
}

TEST(signals_print_the_report_with_calls_in_flight)
{
	for (const int *ending = (int[]){ SIGINT, SIGTERM, 0 }; *ending; ending++) {
		must("rm -f ready started");
		pid_t funcstat = start("env AWAIT=never funcstat stat --json -e time work -- "
				       "./plain >report 2>/dev/null");

		await("test -e started");
		kill(funcstat, *ending);
		assert_int_equal(finish(funcstat), 128 + *ending);
		json_object *work = row(parse_report(read_file("report")), "work");

		assert_calls(work, 1, 0);
		assert_int_equal(number(work, "unmeasured/in_flight"), 1);
	}
}

TEST(rows_by_several_keys)
{
	json_object *run = measure("-e time --by caller,thread leaf -- ./plain 100 2");
	int64_t left = 0, right = 0;

	assert_int_equal(row_count(run), 4);
	for (size_t i = 0; i < 4; i++) {
		json_object *target = at(run, text("targets/%zu", i));

		assert_string_equal(string(target, "labels/thread"),
				    text("plain %ld", number(target, "tid")));
		*(strcmp(string(target, "labels/caller"), "from_left") ? &right : &left) +=
			number(target, "calls") * number(target, "calls");
	}
	assert_int_equal(left, 25 * 25 + 50 * 50);
	assert_int_equal(right, 75 * 75 + 150 * 150);
	must("funcstat report run.json");
	assert_contains(out, "leaf < from_left / plain ");
}

TEST(a_minimum_keeps_only_the_calls_that_reach_it)
{
	json_object *some = row(measure("-e faults --min faults=191 touch_some -- ./faults ramp"),
				"touch_some");

	assert_calls(some, 10, 10);
	assert_int_equal(number(some, "below_min"), 190);
	assert_int_equal(number(some, "events/faults/min"), 191);
	must("funcstat report run.json");
	assert_contains(out, "Left out: 190 calls below --min faults=191.");
	json_object *run = measure("-e faults --min faults=4 outer touch_some -- ./faults nested");

	assert_int_equal(number(row(run, "outer"), "events/faults/self"), 110);
	run = measure("-e faults --min faults=4 'region:*' -- ./regions");
	assert_int_equal(number(row(run, "outer"), "events/faults/self"), 220);
	assert_calls(row(run, "touch \"3\""), 0, 0);
	assert_int_equal(number(row(run, "touch \"3\""), "below_min"), 40);
}
