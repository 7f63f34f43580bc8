/* Blocks marked with libfuncstat. */
#include "e2e/e2e.h"

#define TOUCH "touch \"3\""

static void check_nest(json_object *run, int rounds)
{
	assert_calls(row(run, "outer"), rounds, rounds);
	assert_always(row(run, "outer"), "faults", 11);
	assert_int_equal(number(row(run, "outer"), "events/faults/self"), 5 * rounds);
	assert_calls(row(run, TOUCH), 2 * rounds, 2 * rounds);
	assert_always(row(run, TOUCH), "faults", 3);
	assert_int_equal(number(row(run, "outer"), "events/faults/noise_below"), 0);
	assert_true(number(row(run, "outer"), "events/time/noise_below") >
		    number(row(run, TOUCH), "events/time/noise_below"));
}

ARM64_TEST(regions_of_a_command_have_exact_faults)
{
	check_nest(measure("-e task-clock,faults 'region:*' -- ./regions"), 20);
	check_nest(measure("-e faults 'region:*' -- ./regions threads"), 240);
	json_object *run = measure("-e faults region:outer region:absent -- sh -c ./regions");

	assert_int_equal(row_count(run), 2);
	assert_int_equal(number(row(run, "outer"), "events/faults/self"), 220);
	assert_calls(row(run, "absent"), 0, 0);
	must("funcstat stat -e time 'region:*' -- ./plain");
	assert_contains(out, "\nMeasured for ");
	assert_contains(err, "did not load libfuncstat");
}

TEST(regions_are_followed_across_fork)
{
	assert_calls(row(measure("-e faults region:outer -- ./regions fork"), "outer"), 61, 61);
	assert_calls(row(measure("-i -e faults region:outer -- ./regions fork"), "outer"), 1, 1);
	pid_t target = start_waiting("./regions fork");

	check_nest(measure("-e faults 'region:*' -p %d --ready-file ready", target), 1);
	assert_int_equal(finish(target), 0);
}

TEST(regions_keep_to_a_thread_and_skip_calls)
{
	const char *of_thread = "-e time region:outer -t %d --ready-file ready";

	assert_calls(row(measure(of_thread, start_waiting("./regions")), "outer"), 20, 20);
	assert_calls(row(measure(of_thread, start_waiting("./regions threads")), "outer"), 0, 0);
	assert_calls(row(measure("-e time --skip 7 region:outer -- ./regions"), "outer"), 13, 13);
}

TEST(regions_under_seccomp_open_no_counter)
{
	pid_t target = start_waiting("./regions seccomp");
	json_object *outer =
		row(measure("-e faults region:outer -p %d --ready-file ready", target), "outer");

	assert_contains(err, "its seccomp filter might kill it");
	assert_int_equal(finish(target), 0);
	assert_calls(outer, 20, 20);
	assert_int_equal(number(outer, "events/faults/count"), 0);
}

TEST(regions_that_do_not_end_are_counted)
{
	json_object *run = measure("-e time 'region:*' -- ./regions abandon");

	assert_calls(row(run, "outer"), 1, 1);
	assert_calls(row(run, "inner"), 1031, 1023);
	assert_int_equal(number(row(run, "inner"), "unmeasured/unwound"), 2);
	assert_int_equal(number(row(run, "inner"), "unmeasured/too_deep"), 6);
}

TEST(regions_are_switched_on_and_go_dormant_again)
{
	pid_t target = start("./regions forever");
	char *counters = text("ls -l /proc/%d/fd | grep perf_event", target);

	await("grep -q /dev/zero /proc/%d/maps", target);
	for (int run = 0; run < 2; run++) {
		json_object *outer =
			row(measure("-e faults -n 30 region:outer -p %d", target), "outer");

		assert_calls(outer, 30, 30);
		assert_always(outer, "faults", 11);
		await("! %s", counters);
	}
	pid_t funcstat = start("funcstat stat -e faults region:outer -p %d", target);

	await("%s", counters);
	refuses(1, "already, by another funcstat", text("stat region:outer -p %d", target));
	kill(funcstat, SIGKILL);
	await("! %s", counters);
	assert_calls(row(measure("-e time -n 3 region:outer -p %d", target), "outer"), 3, 3);
}

TEST(regions_are_targets_like_any_other)
{
	must("funcstat trace --json -e faults --min faults=4 'region:*' -- ./regions");
	json_object *rows = parse_lines(out);

	assert_int_equal(json_object_array_length(rows), 20);
	assert_int_equal(number(rows, "19/events/faults"), 11);
	must("funcstat hist -e faults region:outer -- ./regions");
	assert_contains(out, "faults: mean 11");
	must("funcstat top --batch -e faults 'region:t*' -- ./regions");
	assert_contains(out, TOUCH);
	assert_int_equal(
		row_count(measure("-e time --by thread region:outer -- ./regions threads")), 12);
	json_object *run = measure("-e time region:outer known -- ./regions known");

	assert_calls(row(run, "known"), 50, 50);
	assert_calls(row(run, "outer"), 50, 50);
	must("funcstat stat --json -I 10 -e faults region:outer -- ./regions threads 100");
	json_object *runs = parse_lines(out);
	int64_t faults = 0;

	for (size_t i = 0; i < json_object_array_length(runs); i++)
		if (number(runs, text("%zu/targets/0/events/faults/count", i)))
			faults += number(runs, text("%zu/targets/0/events/faults/sum", i));
	assert_int_equal(faults, 2 * 100 * 20 * 11);
	refuses(2, "Python need a program", "stat region:outer");
	refuses(1, "has not loaded libfuncstat", text("stat region:outer -p %d", getpid()));
}

ARM64_TEST(regions_have_exact_instructions_by_register_and_by_read)
{
	need_exact_pmu();
	for (int by_register = 0; by_register <= 1; by_register++) {
		must("echo %d >/proc/sys/kernel/perf_user_access", by_register);
		json_object *run = measure(
			"-e instructions:u,cycles:u,instructions:k 'region:*' -- ./regions known");

		assert_always(row(run, "inner"), "instructions:u", 1000);
		assert_always(row(run, "inner"), "cycles:u", 1000);
		assert_always(row(run, "outer"), "instructions:u", 1030);
		/* Only a read enters the kernel. */
		assert_int_equal(!number(row(run, "inner"), "events/instructions:k/floor"),
				 by_register);
	}
}

TEST(a_program_measures_itself_without_root)
{
	if (getenv("FUNCSTAT_GUEST"))
		must("echo 2 >/proc/sys/kernel/perf_event_paranoid");
	need(!sh("test $(cat /proc/sys/kernel/perf_event_paranoid) -le 2"), "counters for users");
	must("chmod 777 . && ./regions alone time,faults:u");
	assert_string_equal(out, "faults:u 11 1\n");
	json_object *run = parse_report(read_file("own.json"));

	assert_calls(row(run, "outer"), 20, 20);
	assert_always(row(run, TOUCH), "faults:u", 3);
	assert_int_equal(number(row(run, "outer"), "events/faults:u/self"), 100);
	assert_int_equal(number(row(run, "inner"), "unmeasured/in_flight"), 1);
	assert_int_equal(sh("./regions alone fualts"), 1);
	assert_contains(out, "unknown event 'fualts'");
}

TEST(a_program_that_scribbles_on_its_regions_cannot_harm_funcstat)
{
	must("funcstat hist -I 20 -e time 'region:*' -- ./regions scribble >/dev/null");
	must("funcstat trace --json -e time 'region:*' -- ./regions scribble");
	assert_true(json_object_array_length(parse_lines(out)) > 0);
}

TEST(switching_regions_under_threads_and_signals_does_no_harm)
{
	need_host();
	assert_int_equal(sh("./regions churn"), 0);
}

/* Every older library has the name of the variable that it reads. */
TEST(a_program_with_an_older_library_is_told_to_link_again)
{
	must("cp plain older && printf 'FUNCSTAT_ARENA\\0' >>older");
	refuses(1, "older has the libfuncstat of an older release. Link it again",
		"stat 'region:*' -- ./older");
	refuses(1, "Link it again", text("stat 'region:*' -p %d", start_waiting("./older")));
}

TEST(regions_alone_need_no_root_and_load_no_bpf)
{
	need_host();
	must("chmod 755 . && cp $STAGE/bin/funcstat . && cp -L regions marked");
	must("./with_capabilities '' ./funcstat stat --json 'region:*' -- ./marked");
	assert_calls(row(parse_report(out), "outer"), 20, 20);
	assert_lacks(err, "could not count");
	must("funcstat stat -e faults region:outer -o report -- sh -c 'ls -l /proc/$PPID/fd'");
	assert_contains(out, "funcstat-regions");
	assert_lacks(out, "bpf");
	assert_lacks(out, "perf_event");
}

TEST(the_library_writes_a_run_as_funcstat_does)
{
	need_host();
	must("chmod 777 . && ./regions alone time,faults:u");
	must("jq -S '.targets |= sort_by(.name)' own.json >library; funcstat report --json "
	     "own.json | "
	     "jq -S '.targets |= sort_by(.name)' | diff library -");
}
