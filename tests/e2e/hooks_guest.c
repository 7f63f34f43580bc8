/* The hook runtime is a guest in its process, and trusts no other. */
#include "e2e/e2e.h"

static json_object *work_in(const char *options, const char *mode)
{
	return row(measure("--hook -e time %s work -- ./limits %s", options, mode), "work");
}

static int64_t sum_of(json_object *run, const char *field)
{
	int64_t sum = 0;

	for (size_t i = 0; i < row_count(run); i++)
		sum += number(run, text("targets/%zu/%s", i, field));
	return sum;
}

TEST(a_process_that_overwrites_all_it_can_reach_changes_no_other)
{
	need_host();
	must("chmod 755 .");
	for (int seed = 0; seed < 12; seed++) {
		const char *options = seed < 6 ? "" : "--tree --by caller,thread";

		must("funcstat stat --hook -e time --json -o run.json %s work decoy -- ./scribbles "
		     "%d",
		     options, seed);
		if (seed / 3 % 2 == 0)
			assert_contains(err, "overwrote the memory of the hooks");
		/* What it has made up of the tally is among the unmeasured calls. */
		must("jq '[.targets[] | select(.name == \"work\") | .measured] | add' run.json");
		assert_true(seed / 3 % 2 ? strtol(out, NULL, 10) >= 300 : !strcmp(out, "300\n"));
		must("funcstat trace --hook -e time --args work decoy -- ./scribbles %d | grep -c "
		     "' work'",
		     seed);
		assert_true(seed % 3 == 2 ? strtol(out, NULL, 10) >= 300 : !strcmp(out, "300\n"));
	}
}

TEST(a_process_that_overwrites_the_regions_arena_harms_no_other)
{
	need_host();
	must("chmod 755 .");
	for (int seed = 0; seed < 6; seed++) {
		must("funcstat stat -e faults --tree region:marked -- ./scribbles %d >/dev/null",
		     seed);
		must("funcstat trace -e faults 'region:*' -- ./scribbles %d >/dev/null", seed);
	}
}

ARM64_TEST(one_function_in_one_thread_takes_under_2_mib)
{
	must("./limits size");
	long alone = strtol(out, NULL, 10);

	assert_calls(work_in("", "size"), 10, 10);
	assert_in_range(strtol(out, NULL, 10) - alone, 1, 2047);
	must("funcstat trace --hook -o rows work -- ./limits size");
	assert_in_range(strtol(out, NULL, 10) - alone, 1, 2047);
	pid_t target = start_waiting("./limits size >size");

	measure("--hook -e time work -p %d --ready-file ready", target);
	assert_in_range(strtol(read_file("size"), NULL, 10) - alone, 1, 2047);
}

TEST(ten_thousand_threads_have_room)
{
	need_host();
	assert_calls(work_in("", "threads 10000"), 100000, 100000);
}
UNDER_BUDGET(NULL, ten_thousand_threads_have_room)

TEST(hooks_leave_a_program_its_locked_memory)
{
	json_object *run = measure("--hook -e time work --by label -- ./limits lock 4000");

	assert_int_equal(sum_of(run, "calls"), 4000);
}
UNDER_BUDGET(NULL, hooks_leave_a_program_its_locked_memory)

TEST(hooks_with_no_memory_lose_counted_calls)
{
	json_object *run = measure("--hook -e time work --by label -- ./limits space 20000");

	assert_int_equal(sum_of(run, "calls"), 20000);
	assert_in_range(sum_of(run, "measured"), 100, 19999);
	must("funcstat report run.json");
	assert_contains(out, "no_room");
}

TEST(counters_leave_a_program_its_descriptors)
{
	json_object *work =
		row(measure("--hook -e faults,task-clock work -- ./limits threads 400"), "work");

	assert_calls(work, 4000, 4000);
	assert_int_equal(number(work, "events/task-clock/count"), 10 * 1024 / 8 / 2);
	assert_contains(err, "too many of its descriptors");
	assert_lacks(err, ":u");
}

ARM64_TEST(hooks_survive_a_filter_that_is_set_without_libc)
{
	json_object *work = work_in("", "raw-filter");

	assert_calls(work, 30, 20);
	assert_int_equal(number(work, "unmeasured/no_room"), 10);
	assert_contains(err, "1 child process could not hand in results");
}
UNDER_BUDGET(NULL, hooks_survive_a_filter_that_is_set_without_libc)

ARM64_TEST(a_filter_that_has_failed_or_is_harmless_changes_nothing)
{
	assert_calls(work_in("", "mild-filter"), 30, 30);
	assert_lacks(err, "seccomp");
	assert_calls(work_in("", "failed-filter"), 30, 30);
	assert_lacks(err, "seccomp");
}
UNDER_BUDGET(NULL, a_filter_that_has_failed_or_is_harmless_changes_nothing)

TEST(a_child_survives_the_hook_that_its_fork_has_interrupted)
{
	assert_true(number(work_in("", "handlers"), "measured") > 500);
}
UNDER_BUDGET(NULL, a_child_survives_the_hook_that_its_fork_has_interrupted)

TEST(a_debuggers_breakpoint_beside_a_hook_survives)
{
	need_host();
	json_object *run =
		measure("--hook ./limits:work -- gdb -batch -ex 'break print_size' -ex run "
			"-ex continue --args ./limits size");

	assert_contains(out, "Breakpoint 1, print_size");
	assert_calls(row(run, "work"), 10, 10);
}
UNDER_BUDGET(NULL, a_debuggers_breakpoint_beside_a_hook_survives)

#ifdef __x86_64__
TEST(a_list_of_patchable_entries_is_no_way_in)
{
	need_host();
	for (const char **linking = (const char *[]){ "-pie", "-no-pie", NULL }; *linking;
	     linking++) {
		must("gcc -D_GNU_SOURCE -O1 -fcf-protection -fpatchable-function-entry=5 %s -o "
		     "padded "
		     "$SOURCE/tests/workloads/family.c",
		     *linking);
		assert_calls(row(measure("--hook work -- ./padded"), "work"), 7, 7);
	}
}
#endif
