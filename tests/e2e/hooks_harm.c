/* What only patched code can die of. harm.c runs its own tests under hooks too. */
#include "e2e/e2e.h"

/* With time alone, and with a counter. Gives the second's row. */
static json_object *intrude(const char *mode, int64_t least)
{
	json_object *victim = NULL;

	for (const char **events = (const char *[]){ "time", "faults", NULL }; *events; events++) {
		victim = row(measure("--hook -e %s victim -- ./intrudes %s", *events, mode),
			     "victim");
		assert_true(strtol(out, NULL, 10) >= least);
	}
	return victim;
}

static int64_t ended(json_object *target)
{
	return number(target, "measured") +
	       json_object_get_int64(json_object_object_get(at(target, "unmeasured"), "not_timed"));
}

ARM64_TEST(hooks_keep_registers_flags_and_memory_of_generated_functions)
{
	for (int seed = 1; seed <= 2; seed++) {
		must("./generated-%d", seed);
		char *alone = out;
		json_object *run = measure("--hook -e time 'made_*' -- ./generated-%d", seed);

		assert_string_equal(out, alone);
		/* One by one, probes take minutes to come off so many. */
		bool all = has("uprobe-multi");
		json_object *probed = measure("--return sites -e time 'made_%s' -- ./generated-%d",
					      all ? "*" : "1[0-3]?", seed);

		assert_true(assert_same_calls(run, probed) > (all ? 400 : 20));
		/* Each hook then has other neighbours, and other room. */
		for (int digit = 0; digit < 10; digit += 3) {
			run = measure("--hook -e faults 'made_*%d' -- ./generated-%d", digit, seed);
			assert_string_equal(out, alone);
			assert_true(assert_same_calls(run, probed) > (all ? 40 : 0));
		}
	}
}

/* So many runs that most calls are only counted. */
ARM64_TEST(a_budget_keeps_registers_flags_and_memory_of_generated_functions)
{
	const char *glob = getenv("FUNCSTAT_GUEST") ? "'made_1[0-3]?' -- ./generated-1 600 140"
						    : "'made_*' -- ./generated-1 2000";

	must("%s", strstr(glob, "./"));
	char *alone = out;
	json_object *all = measure("--hook -e time %s", glob);

	EACH_OF (options, "-e time", "-e time --tree") {
		json_object *run = measure("--hook --max-overhead 1%% %s %s", *options, glob);
		int64_t calls = 0, timed = 0;

		assert_string_equal(out, alone);
		assert_true(assert_same_calls(run, all) > 20);
		for (size_t i = 0; i < row_count(run); i++) {
			calls += number(run, text("targets/%zu/calls", i));
			timed += number(run, text("targets/%zu/measured", i));
		}
		assert_true(timed < calls / 4 * 3);
	}
}

/* Takes the span that an error names off the list. */
static void leave_out(char *spans, const char *error)
{
	const char *name = strstr(error, "made_");

	assert_non_null(name);
	char *place = strstr(spans, text("%.*s", (int)strcspn(name, ":"), name));

	memset(place, ' ', strcspn(name, ":"));
}

ARM64_TEST(hooks_keep_all_that_at_random_spans_of_generated_functions)
{
	for (int seed = 1; seed <= (getenv("FUNCSTAT_GUEST") ? 1 : 2); seed++) {
		int count = getenv("FUNCSTAT_GUEST") ? 24 : 200, refused = 0;

		must("./generated-%d", seed);
		char *alone = out;

		must("./generated-%d spans | sed -n 1,%dp | xargs echo -n", seed, count);
		char *spans = out;

		while (sh("funcstat stat --hook -e time %s -o report -- ./generated-%d", spans,
			  seed)) {
			leave_out(spans, err);
			assert_true(++refused < count / 2);
		}
		assert_string_equal(out, alone);
		json_object *probed = measure("-e time %s -- ./generated-%d", spans, seed);

		EACH_OF (options, "-e time", "-e faults --tree", "-e time 'made_*0'",
			 "-e time --max-overhead 1%") {
			json_object *run =
				measure("--hook %s %s -- ./generated-%d", spans, *options, seed);

			assert_string_equal(out, alone);
			assert_true(assert_same_calls(run, probed) > (size_t)count / 4);
		}
	}
}

ARM64_TEST(an_exception_unwinds_from_a_hook_that_it_passes)
{
	json_object *run = measure("--hook -e time jumps_to_victim -- ./intrudes throw");

	assert_string_equal(out, "200\n");
	assert_calls(row(run, "jumps_to_victim"), 0, 0);
	assert_string_equal(string(row(run, "jumps_to_victim"), "tail_calls"), "included");
}
UNDER_BUDGET("arm64", an_exception_unwinds_from_a_hook_that_it_passes)

ARM64_TEST(hooks_count_the_calls_of_a_signal_that_interrupts_them)
{
	json_object *victim = intrude("signals", 200);
	json_object *missed = json_object_object_get(at(victim, "unmeasured"), "missed");

	assert_int_equal(number(victim, "calls"), strtol(out, NULL, 10));
	assert_int_equal(ended(victim), strtol(out, NULL, 10) - json_object_get_int64(missed));
}
UNDER_BUDGET("arm64", hooks_count_the_calls_of_a_signal_that_interrupts_them)

ARM64_TEST(hooks_survive_a_signal_that_unwinds_or_jumps_out_of_them)
{
	intrude("throw", 200);
	json_object *victim = intrude("jump", 200);

	assert_null(json_object_object_get(at(victim, "unmeasured"), "missed"));
	assert_true(number(victim, "calls") - ended(victim) <= 200);
}
UNDER_BUDGET("arm64", hooks_survive_a_signal_that_unwinds_or_jumps_out_of_them)

ARM64_TEST(hooks_fit_on_a_small_stack)
{
	assert_calls(intrude("small", 1), 1, 1);
}
UNDER_BUDGET("arm64", hooks_fit_on_a_small_stack)

ARM64_TEST(hooks_leave_errno_and_descriptors_alone)
{
	json_object *victim = intrude("errno", 2);

	assert_calls(victim, 2, 2);
	assert_int_equal(number(victim, "events/faults/count"), 1);
}
UNDER_BUDGET("arm64", hooks_leave_errno_and_descriptors_alone)

ARM64_TEST(hooks_survive_a_resolver_that_runs_before_them)
{
	intrude("ifunc", 1);
}
UNDER_BUDGET("arm64", hooks_survive_a_resolver_that_runs_before_them)

ARM64_TEST(hooks_survive_strict_seccomp)
{
	json_object *victim = intrude("strict", 2);

	assert_calls(victim, 2, 1);
	assert_int_equal(number(victim, "unmeasured/missed"), 1);
	assert_contains(err, "forbade itself the clock");
}
UNDER_BUDGET("arm64", hooks_survive_strict_seccomp)

TEST(hooks_stay_out_where_code_may_not_be_changed)
{
	need(sh("./intrudes forbid ./plain") != 77, "Linux 6.3");
	assert_calls(row(measure("--hook ./plain:leaf -- ./intrudes forbid ./plain"), "leaf"), 0,
		     0);
	assert_contains(err, "a policy forbids changing code");
}

TEST(hooks_reuse_the_memory_of_threads_that_have_ended)
{
	need_host();
	json_object *victim = intrude("threads", 20000);

	assert_int_equal(number(victim, "calls"), 20000);
	assert_int_equal(ended(victim), 20000);
	assert_int_equal(number(victim, "events/faults/count"), number(victim, "measured"));
}
UNDER_BUDGET(NULL, hooks_reuse_the_memory_of_threads_that_have_ended)

TEST(hooks_survive_a_program_that_copies_its_code)
{
	assert_calls(row(measure("--hook work -- ./family copy"), "work"), 7, 7);
}
UNDER_BUDGET(NULL, hooks_survive_a_program_that_copies_its_code)

#ifdef __x86_64__
TEST(hooks_take_the_instructions_that_probes_cannot)
{
	json_object *run = measure("--hook saves_flags swaps_r8 fills -- ./shapes starts");

	for (size_t i = 0; i < 3; i++)
		assert_calls(at(run, text("targets/%zu", i)), 2, 2);
}

TEST(hooks_keep_the_flags_that_a_tail_called_function_hands_on)
{
	must("./flags");
	char *alone = out;
	json_object *run = measure("--hook -e time 'to_*' -- ./flags");

	assert_string_equal(out, alone);
	assert_int_equal(json_object_array_length(at(run, "targets")), 10);
	for (size_t i = 0; i < 10; i++) {
		assert_calls(at(run, text("targets/%zu", i)), 6, 6);
		assert_int_equal(number(run, text("targets/%zu/cut_short", i)), 0);
	}
}
UNDER_BUDGET(NULL, hooks_keep_the_flags_that_a_tail_called_function_hands_on)
#endif

TEST(hooks_go_with_a_sanitizer)
{
	need_host();
	must("gcc -D_GNU_SOURCE -O1 -fsanitize=address -o checked "
	     "$SOURCE/tests/workloads/family.c");
	json_object *work = row(measure("--hook work -- ./checked children"), "work");

	assert_int_equal(number(work, "calls"), 321);
	assert_int_equal(ended(work), 321);
}
UNDER_BUDGET(NULL, hooks_go_with_a_sanitizer)

GUEST_TEST(kill_9_leaves_the_command_running_with_dormant_hooks)
{
	pid_t funcstat = start("funcstat trace --hook -o rows ./plain:leaf -- sh -c "
			       "'./plain slowly >calls; ./plain 9 2>said; echo $? >status'");

	await("grep -q leaf rows");
	kill(funcstat, SIGKILL);
	finish(funcstat);
	must("touch stop");
	await("test -s status");
	assert_string_equal(read_file("status"), "0\n");
	assert_string_equal(read_file("said"), "");
	assert_true(strtol(read_file("calls"), NULL, 10) > 0);
}

/* The kernel would run the file's instruction, and go on in the middle of the hook's jump. */
GUEST_TEST(hooks_survive_probes_on_the_same_function)
{
	pid_t hooks =
		start("funcstat trace --hook -o rows leaf from_left burn -- ./plain slowly >calls");

	await("test -s rows");
	measure("--inherit --return sites ./plain:leaf ./plain:from_left ./plain:burn -- sleep "
		"0.5");
	must("touch stop");
	assert_int_equal(finish(hooks), 0);
	must("test $(grep -c from_left rows) = $(cat calls)");
}
