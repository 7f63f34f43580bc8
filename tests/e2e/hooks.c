/* What --hook measures, and what it says of all that it cannot. */
#include "e2e/e2e.h"

ARM64_TEST(hooks_count_each_thread_process_and_caller)
{
	json_object *run = measure("--hook leaf -- ./plain 1000 4");

	assert_calls(row(run, "leaf"), 10000, 10000);
	assert_string_equal(string(row(run, "leaf"), "probe"), "hook");
	must("funcstat stat --hook --csv --by thread -e time leaf -- ./plain 1000 4 | "
	     "grep -c ',plain [0-9]*,'");
	assert_string_equal(out, "4\n");
	must("funcstat stat --hook --by caller -e time leaf -- ./plain 1000 | grep -cE 'from_left "
	     "+250 "
	     "|from_right +750 '");
	assert_string_equal(out, "2\n");
	must("funcstat stat --hook --by process -e time work -- ./family children | "
	     "grep -cE 'family [0-9]+ +(1|20|300) '");
	assert_string_equal(out, "3\n");
	assert_calls(row(measure("--hook -i work -- ./family children"), "work"), 0, 0);
	assert_calls(row(measure("--hook work -- ./family exec"), "work"), 7, 7);
}

TEST(hooks_take_the_options_that_choose_calls)
{
	assert_calls(row(measure("--hook -n 30 leaf -- ./plain"), "leaf"), 30, 30);
	assert_calls(row(measure("--hook --skip 30 leaf -- ./plain"), "leaf"), 70, 70);
	assert_calls(row(measure("--hook -D 60s leaf -- ./plain"), "leaf"), 0, 0);
	json_object *some =
		row(measure("--hook -e faults --min faults=101 touch_some -- ./faults ramp"),
		    "touch_some");

	assert_calls(some, 100, 100);
	assert_int_equal(number(some, "below_min"), 100);
	assert_int_equal(number(some, "events/faults/min"), 101);
	must("funcstat stat --hook --json -I 20ms -o lines leaf -- sh -c "
	     "'./plain 70; sleep 0.2; ./plain 30'");
	json_object *lines = parse_lines(read_file("lines"));
	size_t count = json_object_array_length(lines);
	int64_t sum = 0;

	for (size_t i = 0; i + 1 < count; i++)
		sum += number(lines, text("%zu/targets/0/calls", i));
	assert_true(count > 2);
	assert_int_equal(sum, 100);
	assert_calls(at(lines, text("%zu/targets/0", count - 1)), 100, 100);
}

TEST(hooks_feed_hist_trace_and_top)
{
	must("funcstat hist --hook -e faults touch_some -- ./faults ramp");
	assert_contains(out, "touch_some: 200 calls");
	int64_t before = now();

	must("funcstat trace --hook --json -e faults touch_some -- ./faults ramp");
	json_object *rows = parse_lines(out);

	for (int i = 0; i < 200; i++) {
		assert_int_equal(number(rows, text("%d/events/faults", i)), i + 1);
		assert_in_range(number(rows, text("%d/ts_ns", i)), before, now());
		assert_string_equal(string(rows, text("%d/comm", i)), "faults");
	}
	must("funcstat top --hook --json leaf -- ./plain 100 2 | tail -1");
	assert_calls(at(parse_lines(out), "0/targets/0"), 300, 300);
}

ARM64_TEST(hooks_follow_tail_calls_also_through_a_pointer)
{
	json_object *run =
		measure("--hook -e faults only_jumps into_libc before_pointer -- ./tails");

	assert_always(row(run, "only_jumps"), "faults", 3);
	assert_always(row(run, "into_libc"), "faults", 3);
	assert_int_equal(number(row(run, "before_pointer"), "cut_short"), 10);
	run = measure(
		"--hook --tree -e faults only_jumps first middle last before_pointer -- ./tails");
	assert_always(node(run, "only_jumps;first;middle"), "faults", 2);
	assert_always(row(run, "before_pointer"), "faults", 2);
	assert_int_equal(number(row(run, "before_pointer"), "cut_short"), 0);
	assert_calls(row(measure("--hook -e time even -- ./tails deep"), "even"), 101, 101);
}

TEST(hooks_say_what_they_do_not_subtract)
{
	assert_contains(string(measure("--hook -e time first -- ./tails"), "notes/0"),
			"tail calls lead to 2 other functions");
	assert_lacks(
		json_object_to_json_string(measure("--hook -e time first middle last -- ./tails")),
		"tail calls lead");
}

TEST(hooks_and_regions_nest_in_one_tree)
{
	json_object *run = measure(
		"--hook --tree -e faults repeat 'region:*' libc:munmap -- ./regions threads");

	assert_always(node(run, "repeat;outer"), "faults", 11);
	assert_always(node(run, "repeat;outer;touch \"3\""), "faults", 3);
	run = measure("--hook --tree -e time known region:outer region:in[l-n]er region:absent -- "
		      "./regions known");
	assert_calls(node(run, "known;outer;inner"), 50, 50);
	assert_int_equal(row_count(run), 3);
	assert_contains(err, "the hooks saw no region 'absent'");
}

ARM64_TEST(hooks_reach_libc_and_what_dlopen_loads)
{
	json_object *run = measure("--hook ./libplugin.so:new_one -- ./intrudes dlopen");

	assert_calls(at(run, "targets/0"), 10, 10);
	must("./cxx");
	char *alone = out;

	run = measure("--hook --inherit -e time libc:malloc libc:memcpy libc:free -- ./cxx");
	assert_string_equal(out, alone);
	assert_true(assert_same_calls(run, measure("-i -e time libc:malloc libc:free -- ./cxx")) ==
		    2);
}

TEST(hooks_name_what_they_do_not_reach)
{
	need_host();
	json_object *run = measure("--hook ./plain:leaf -- sh -c './plain 5; env -i ./plain 7; "
				   "PATH=/absent:. names-static'");

	assert_calls(row(run, "leaf"), 12, 12);
	assert_contains(
		err, "did not reach 1 process (names-static), whose calls are missing. A static");
	measure("--hook ./libplugin.so:new_one -- ./plain");
	assert_contains(err, "no process of the command loaded");
	assert_lacks(err, "did not reach");
	run = measure("--hook ./plain:leaf -- sh -c 'ulimit -v 10000; ./plain'");
	assert_calls(row(run, "leaf"), 100, 100);
	must("echo 'GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 ./plain' >tuned");
	measure("--hook libc:strlen -- sh tuned");
	assert_contains(err, "calls of strlen may be missing");
	measure("--hook libc:strlen -- ./plain");
	assert_lacks(err, "may be missing");
}

TEST(hooks_refuse_with_the_reason)
{
	refuses(1, "Leave --hook out, and probes", "stat --hook main.grow -- ./goroutines");
	refuses(1, "is linked statically", "stat --hook main -- ./names-static");
	refuses(2, "--key does not go with --hook", "stat --hook leaf..burn --key arg0 -- ./plain");
	refuses(2, "Give -p, -t or a command", "stat --hook leaf");
	refuses(2, "no off-cpu", "stat --hook --off-cpu leaf -- ./plain");
	assert_int_equal(
		sh("GLIBC_TUNABLES=glibc.cpu.hwcaps=SHSTK funcstat stat --hook leaf -- ./plain"),
		1);
	assert_contains(err, "shadow stack");
#ifdef __x86_64__
	must("funcstat list --hook './generated-1:made_*' | grep 'cannot be hooked: there is no "
	     "room'");
	size_t refused = 0;
	char *name = strndup(strstr(out, "made_"), strcspn(strstr(out, "made_"), " "));

	for (const char *c = out; *c; c++)
		refused += *c == '\n';
	refuses(1, text("cannot hook %s: there is no room", name),
		text("stat --hook %s -- ./generated-1", name));
	free(name);
	assert_true(refused > 0);
	size_t rows = row_count(measure("--hook 'made_*' -- ./generated-1"));

	assert_contains(err, text("left out %zu of 600 matches", 600 - rows));
#endif
}

/* A new user namespace has none of root's powers over the kernel. */
TEST(without_privileges_hooks_are_taken)
{
	must("chmod 777 .; mkdir own; cp \"$(which funcstat)\" plain with_capabilities own");
	must("own/with_capabilities 0 own/funcstat stat --json leaf -- own/plain");
	assert_calls(row(parse_report(out), "leaf"), 100, 100);
	assert_contains(err, "BPF is not permitted here, so hooks");
	assert_int_equal(
		sh("own/with_capabilities 0 own/funcstat stat --hook k:vfs_read -- own/plain"), 1);
	assert_contains(err, "sudo");
}

TEST(the_advice_on_noise_is_the_same_command_with_hooks)
{
	must("funcstat stat -e time 'lea[f]' -- ./plain 1000 | grep '^Hooks cost'");
	assert_string_equal(out, "Hooks cost far less: funcstat stat --hook -e time 'lea[f]' -- "
				 "./plain 1000\n");
	must("%s", strchr(out, ':') + 1);
	assert_contains(out, " 1,000 ");
	assert_lacks(out, "Hooks cost");
}

TEST(the_default_events_of_hooks_need_no_system_call)
{
	json_object *events = at(measure("--hook leaf -- ./plain"), "targets/0/events");
	bool registers =
		has("pmu") &&
		!sh("grep -qv 0 /proc/sys/kernel/perf_user_access /sys/devices/cpu*/rdpmc");

	/* A hypervisor may trap the registers, which leaves time alone too. */
	if (registers && !sh("grep -qw hypervisor /proc/cpuinfo"))
		assert_int_equal(json_object_object_length(events) % 2, 1);
	else
		assert_int_equal(json_object_object_length(events), registers ? 3 : 1);
}

ARM64_TEST(hooks_read_exact_instructions_from_registers_by_default)
{
	need_exact_pmu();
	must("echo 1 >/proc/sys/kernel/perf_user_access");
	json_object *run =
		measure("--hook --tree -e instructions:u caller thousand two -- ./shapes");

	assert_always(node(run, "caller"), "instructions:u", 41013);
	assert_always(node(run, "caller;two"), "instructions:u", 2);
	run = measure("--hook thousand -- ./shapes");
	must("echo 0 >/proc/sys/kernel/perf_user_access");
	assert_int_equal(number(run, "targets/0/events/instructions/min"), 1002);
	assert_int_equal(number(run, "targets/0/events/cycles/count"), 100);
}

ARM64_TEST(default_counters_are_those_that_the_target_may_open)
{
	need_exact_pmu();
	must("echo 1 >/proc/sys/kernel/perf_user_access; echo 2 "
	     ">/proc/sys/kernel/perf_event_paranoid");
	pid_t target = start_waiting("./limits user 100");
	json_object *work = row(measure("--hook work -p %d --ready-file ready", target), "work");

	must("echo 0 >/proc/sys/kernel/perf_user_access");
	assert_int_equal(number(work, "events/cycles:u/count"), 100);
	assert_lacks(err, "could not count");
}

/* In this guest an instruction takes 1 ns, and a step of the clock 16. */
ARM64_TEST(a_coarse_clock_leaves_no_cost_of_hooks_in_a_caller)
{
	need_exact_pmu();
	json_object *run = measure("--hook --tree -e time caller two -- ./shapes");
	json_object *caller = node(run, "caller");
	int64_t alone = number(row(measure("--hook -e time caller -- ./shapes"), "caller"),
			       "events/time/min");

	assert_in_range(number(caller, "events/time/min"), alone * 99 / 100, alone * 101 / 100);
	assert_true(number(node(run, "caller;two"), "events/time/noise_below") >= 32);
}
