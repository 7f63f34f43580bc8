/* Under load and faults, calls still add up. Guests are slow, and get smaller crowds. */
#include "e2e/e2e.h"

static int crowd_of(int size)
{
	return getenv("FUNCSTAT_GUEST") ? size / 50 : size;
}

TEST(two_thousand_threads_are_in_one_function_at_once)
{
	int threads = crowd_of(2000);
	json_object *meet = row(measure("-e faults meet -- ./crowd threads %d", threads), "meet");

	assert_calls(meet, threads, threads);
	assert_int_equal(number(meet, "events/faults/min"), 1);
	assert_int_equal(number(meet, "events/faults/count"), threads);
}

TEST(ten_thousand_processes_come_and_go)
{
	int processes = crowd_of(10000);
	json_object *touch =
		row(measure("-e time touch -- ./crowd processes %d", processes), "touch");

	assert_calls(touch, processes, processes);
}

TEST(threads_that_are_killed_inside_a_function_are_counted)
{
	json_object *stay = row(measure("-e faults stay -- ./crowd killed 10"), "stay");

	assert_calls(stay, 40, 0);
	assert_int_equal(number(stay, "unmeasured/unwound"), 40);
}

/* The sleepers wake often, and push the others off the CPU in the middle of their probes. */
GUEST_TEST(calls_stay_exact_under_heavy_preemption)
{
	for (int i = 0; i < 2; i++)
		start("./regions forever");
	json_object *touch = row(measure("-e faults,task-clock touch -- ./crowd busy 24"), "touch");

	assert_calls(touch, 4800, 4800);
	assert_int_equal(number(touch, "events/faults/min"), 1);
	assert_int_equal(number(touch, "events/faults/max"), 1);
	if (!getenv("FUNCSTAT_GUEST"))
		return;
	assert_always(touch, "faults", 1);
	pid_t target = start_waiting("./crowd busy 8");
	json_object *run = measure(
		"-e faults k:__vm_munmap touch --without fentry -p %d --ready-file ready", target);

	assert_always(row(run, "touch"), "faults", 1);
	assert_true(number(row(run, "__vm_munmap"), "calls") >= 1600);
}

TEST(a_full_map_of_calls_is_counted)
{
	need_host();
	json_object *descend = row(measure("-e time descend -- ./crowd deep 10"), "descend");

	/* Each thread has one beside the map's 32,768. */
	assert_int_equal(number(descend, "calls"), 40000);
	assert_in_range(number(descend, "measured"), 30000, 32768 + 10 + 128);
	assert_int_equal(number(descend, "unmeasured/no_room"),
			 40000 - number(descend, "measured"));
}

TEST(two_funcstats_share_a_function)
{
	pid_t target = start_waiting("./plain 500");
	pid_t other =
		start("funcstat stat --json -o other.json -e faults leaf -p %d --ready-file live",
		      target);

	await("test -e live");
	assert_calls(row(measure("-e time --return sites leaf -p %d --ready-file ready", target),
			 "leaf"),
		     500, 500);
	assert_int_equal(finish(other), 0);
	assert_calls(row(parse_report(read_file("other.json")), "leaf"), 500, 500);
}

/* Its probes go into every mapping of the file, also one that is there to be read. */
TEST(the_breakpoints_of_another_funcstat_are_not_taken_for_code)
{
	must("cp plain own");
	start("funcstat stat -e time --ready-file live ./own:leaf -- sh -c 'sleep 600' >/dev/null");
	await("test -e live");
	assert_calls(row(measure("-e time leaf -- ./own"), "leaf"), 100, 100);
}

TEST(a_low_limit_on_open_files_is_named_and_the_command_does_not_run)
{
	need_host();
	for (int limit = 16; limit <= 128; limit *= 8) {
		assert_int_equal(sh("ulimit -n %d; funcstat stat -i --without uprobe-multi "
				    "'libc:pthread_*' -- touch ran",
				    limit),
				 1);
		assert_contains(err, "open files. Raise ulimit -n");
		assert_int_equal(access("ran", F_OK), -1);
	}
	must("ulimit -Sn 20; funcstat stat -i -e time libc:malloc -- sh -c 'echo limit $(ulimit "
	     "-n)'");
	assert_contains(out, "limit 20\n");
}

GUEST_TEST(a_full_disk_keeps_the_old_file_and_the_report)
{
	need_guest();
	must("mkdir small && mount -t tmpfs -o size=8k none small && echo old >small/run && head "
	     "-c 4096 /dev/zero >small/rest");
	int status = sh("funcstat stat -e time --json -o small/run leaf -- ./plain; s=$?; cat "
			"small/run >kept; ls small >listed; umount small; exit $s");

	assert_int_equal(status, 1);
	assert_contains(err, "No space left");
	assert_calls(row(parse_report(out), "leaf"), 100, 100);
	assert_string_equal(read_file("kept"), "old\n");
	assert_string_equal(read_file("listed"), "rest\nrun\n");
}

GUEST_TEST(a_cpu_is_offline_from_the_start)
{
	need_guest();
	need(sysconf(_SC_NPROCESSORS_ONLN) > 1, "two CPUs");
	must("echo 0 >/sys/devices/system/cpu/cpu1/online");
	int status = sh("funcstat stat --json -o run.json -e faults touch -- ./crowd busy 2");

	must("echo 1 >/sys/devices/system/cpu/cpu1/online");
	assert_int_equal(status, 0);
	assert_always(row(parse_report(read_file("run.json")), "touch"), "faults", 1);
}

/* Runs until the probes of some function have been off for a whole interval, and are back. */
static json_object *run_with_budget(const char *targets, pid_t target)
{
	pid_t funcstat =
		start("funcstat stat --json -I 50 --max-overhead 2%% -e faults %s -p %d >runs",
		      targets, target);

	await("sed -n '/\"observed\":0.0,/,$p' runs | grep -q '\"measured\":[1-9]'");
	kill(funcstat, SIGINT);
	assert_int_equal(finish(funcstat), 0);
	kill(target, SIGKILL);
	must("tail -1 runs");
	return parse_report(out);
}

/* Which calls fall into a window is a matter of timing. What each of them reads is not. */
TEST(a_budget_observes_a_part_of_the_calls_and_says_so)
{
	pid_t target = start("./crowd forever");

	await("grep -q crowd /proc/%d/comm", target);
	json_object *run = run_with_budget("touch meet", target), *hot = row(run, "touch");

	assert_true(number(hot, "measured") > 0);
	assert_int_equal(number(hot, "events/faults/min"), 1);
	assert_int_equal(number(hot, "events/faults/max"), 1);
	assert_null(json_object_object_get(at(hot, "unmeasured"), "unwound"));
	assert_true(json_object_get_double(at(hot, "observed")) < 1);
	assert_true(number(hot, "estimated_calls") > number(hot, "calls"));
	assert_true(json_object_get_double(at(row(run, "meet"), "observed")) == 1);
	must("funcstat report runs");
	assert_contains(out, "! touch was observed for ");
	refuses(2, "bad value '0%' for --max-overhead", "stat --max-overhead 0% touch");
}

GUEST_TEST(a_budget_takes_kernel_probes_off_and_puts_them_back)
{
	need_guest();
	need(has("fentry"), "fentry");
	json_object *write =
		row(run_with_budget("k:vfs_write",
				    start("dd if=/dev/zero of=/dev/null bs=1 2>/dev/null")),
		    "vfs_write");

	assert_true(number(write, "measured") > 0);
	assert_int_equal(number(write, "events/faults/max"), 0);
	assert_true(json_object_get_double(at(write, "observed")) < 1);
}

/* The program does next to nothing but run into probes. */
TEST(probes_that_take_most_of_the_time_are_warned_of)
{
	need_host();
	json_object *run = measure("-e time leaf -- ./plain 200000");

	assert_contains(err, " times as long");
	assert_true(json_object_get_double(at(run, "slowdown")) > 2);
}

/* Stalls of 150 ms are far longer than a window, and nearly all of the time. */
TEST(a_budget_follows_slow_calls_to_their_end)
{
	need_host();
	pid_t target = start_waiting("./stalls 150000");
	json_object *serve = row(
		measure("-e time serve --max-overhead 1%% -d 4 --ready-file ready -p %d", target),
		"serve");

	assert_true(json_object_get_double(at(serve, "observed")) < 1);
	assert_true(number(serve, "events/time/p99") > 140000000);
	assert_null(json_object_object_get(at(serve, "unmeasured"), "cut_off"));
	assert_null(json_object_object_get(at(serve, "events/time"), "lower_bounds"));
}

TEST(calls_that_are_cut_off_make_lower_bounds)
{
	need_host();
	measure("-e faults touch_some -- ./faults ramp");
	must("jq -c '.targets[0] |= (.unmeasured.cut_off = 3 | .calls += 3)' run.json >cut.json && "
	     "funcstat report --json cut.json");
	/* Of 1 to 200, three more at the top leave the median in its bucket or the next. */
	assert_json(at(parse_report(out), "targets/0/events/faults/lower_bounds"),
		    "['sum', 'self', 'mean', 'p99', 'max']");
	must("funcstat report cut.json");
	assert_contains(out, " >200\n");
	assert_contains(out, "so > marks lower");
}

/* Each of three rivals takes as much of the CPU as the target gets. */
TEST(waits_for_a_cpu_inside_hooks_are_within_the_noise)
{
	need_host();
	for (int i = 0; i < 3; i++)
		start("taskset -c 0 sh -c 'while :; do :; done'");
	json_object *run = measure("--hook --tree work leaf -- taskset -c 0 ./plain 2000000");

	assert_true(number(run, "workload/cpu_wait_ns") > number(run, "workload/ns") / 2);
	assert_true(json_object_get_boolean(at(node(run, "work"), "events/time/noise")));
	must("funcstat report run.json");
	assert_contains(out, "The machine was busy: the target's threads waited ");
}

ARM64_TEST(slow_attaching_shows_progress_and_can_be_interrupted)
{
	/* There a second is a known amount of work. */
	need_exact_pmu();
	pid_t funcstat = start("funcstat stat -e time --without kprobe-multi --without "
			       "uprobe-multi 'libc:*' -i -- touch ran 2>said");

	await("grep -q 'placing.* probes: [0-9]* of' said");
	kill(funcstat, SIGINT);
	await("grep -q 'interrupted while placing' said");
	assert_int_equal(finish(funcstat), 1);
	assert_int_equal(access("ran", F_OK), -1);
}

ARM64_TEST(slow_detaching_comes_after_the_report_and_can_be_interrupted)
{
	need_exact_pmu();
	pid_t target = start_waiting("./plain");
	pid_t funcstat = start(
		"funcstat stat --json -e time 'libc:pthread_*' -p %d -d 0.1 >run 2>said 9>lock",
		target);

	await("grep -q 'removing probes.*: [0-9]* of' said");
	assert_true(row_count(parse_report(read_file("run"))) > 100);
	kill(funcstat, SIGINT);
	assert_int_equal(finish(funcstat), 128 + SIGINT);
	/* What goes on in the background holds the links, and none of the user's files. */
	sh("ls -l /proc/[0-9]*/fd");
	assert_contains(out, "anon_inode:bpf");
	assert_lacks(out, "/lock");
	await("! ls -l /proc/[0-9]*/fd | grep -q bpf.link");
	must("touch ready");
	assert_int_equal(finish(target), 0);
}

TEST(a_budget_goes_with_labels)
{
	pid_t target = start("./crowd forever");

	await("grep -q crowd /proc/%d/comm", target);
	json_object *hot = row(run_with_budget("touch --by process", target), "touch");

	assert_int_equal(number(hot, "pid"), target);
	assert_int_equal(number(hot, "events/faults/max"), 1);
	assert_true(json_object_get_double(at(hot, "observed")) > 0);
	assert_true(number(hot, "estimated_calls") > number(hot, "calls"));
}
