/* Hooks under a budget: every call is counted, and those that are timed stand for the others. */
#include "e2e/e2e.h"

#define BUDGET "--hook --max-overhead 10% "

/* A guest's calls take a hundred times as long. */
static long many(void)
{
	return getenv("FUNCSTAT_GUEST") ? 40000 : 2000000;
}

static void assert_sampled(json_object *target, int64_t calls)
{
	assert_int_equal(number(target, "calls"), calls);
	assert_in_range(number(target, "measured"), 200, calls / 2);
}

/* Of three times the error, as that is at 95%. */
static void assert_estimate(json_object *event, int64_t truth)
{
	int64_t error = number(event, "estimated_sum_error");

	assert_in_range(error, 1, truth);
	assert_in_range(labs(number(event, "estimated_sum") - truth), 0, 3 * error);
	assert_true(number(event, "sum") < truth);
}

ARM64_TEST(a_budget_counts_all_calls_and_times_the_rare_and_the_slow)
{
	EACH_OF (events, "time", "faults") {
		json_object *run =
			measure("%s -e %s victim leaf jumps rare slow -- ./hot family %ld", BUDGET,
				*events, many());

		assert_sampled(row(run, "victim"), 6 * many());
		assert_sampled(row(run, "leaf"), 6 * many());
		assert_sampled(row(run, "jumps"), 6 * many() / 4);
		assert_int_equal(json_object_object_length(at(row(run, "jumps"), "unmeasured")), 1);
		assert_int_equal(number(row(run, "jumps"), "unmeasured/not_timed"),
				 6 * many() / 4 - number(row(run, "jumps"), "measured"));
		assert_calls(row(run, "rare"), 100, 100);
		assert_json(at(row(run, "leaf"), "events/time/lower_bounds"), "['max']");
		assert_null(json_object_object_get(at(row(run, "victim"), "events/time"), "self"));
		/* A guest reads a counter so slowly that a millisecond is not slow beside it. */
		if (getenv("FUNCSTAT_GUEST") && !strcmp(*events, "faults"))
			continue;
		assert_calls(row(run, "slow"), 500, 500);
		assert_int_equal(number(row(run, "slow"), "events/time/estimated_sum"),
				 number(row(run, "slow"), "events/time/sum"));
	}
}

TEST(estimates_are_saved_merged_and_shown)
{
	EACH_OF (shape, "--tree", "") {
		measure("%s %s -e time victim leaf run_plainly -- ./hot plain %ld", BUDGET, *shape,
			many());
		must("funcstat report --json run.json | cmp - run.json");
	}
	json_object *once = row(parse_report(read_file("run.json")), "leaf");

	must("cp run.json again.json; sed -i 's/\"ts_ns\":/&1/' again.json; funcstat report --json "
	     "run.json again.json");
	json_object *twice = row(parse_report(out), "leaf");

	assert_int_equal(number(twice, "unmeasured/not_timed"),
			 2 * number(once, "unmeasured/not_timed"));
	assert_in_range(number(twice, "events/time/estimated_sum") -
				2 * number(once, "events/time/estimated_sum") + 1,
			0, 2);
	assert_int_equal(number(twice, "events/time/p99"), number(once, "events/time/p99"));
	must("sed 's/\"variance\":[^,]*/\"variance\":1e22/g' run.json >wide.json; funcstat report "
	     "--json wide.json");
	assert_in_range(number(row(parse_report(out), "leaf"), "events/time/estimated_sum_error"),
			190000000000, 300000000000);
	must("funcstat report run.json");
	assert_contains(out, " total  error ");
	assert_contains(out, "All calls were counted");
	must("funcstat report --csv run.json");
	assert_contains(out, ",not_timed,estimated_sum,estimated_sum_error");
	assert_contains(out, text(",%ld,%ld,", number(once, "unmeasured/not_timed"),
				  number(once, "events/time/estimated_sum")));
}

/* A fixed gap with a factor in common would see all of the faults, or none. */
TEST(no_period_hides_from_a_budget)
{
	need_host();
	for (long period = 2; period <= 128; period *= 8) {
		json_object *victim = row(measure("%s -e faults victim -- ./hot faults %ld %ld",
						  BUDGET, 200000 * period, period),
					  "victim");

		assert_sampled(victim, 200000 * period);
		assert_estimate(at(victim, "events/faults"), 200000);
	}
}

TEST(slow_calls_that_are_one_in_a_thousand_keep_their_share)
{
	need_host();
	json_object *victim = row(measure("--hook --max-overhead 90%% -e faults victim -- ./hot "
					  "faults 100000000 1000"),
				  "victim");
	json_object *faults = at(victim, "events/faults");

	assert_sampled(victim, 100000000);
	assert_estimate(faults, 100000);
	assert_int_equal(number(faults, "p99"), 0);
	assert_in_range(number(faults, "buckets/1/2") + number(faults, "buckets/1/3"), 40000,
			200000);
}

ARM64_TEST(a_budget_keeps_its_counts_through_longjmp_fibers_and_signals)
{
	EACH_OF (options, "-e time", "-e faults", "-e faults --tree") {
		json_object *victim = row(
			measure("%s %s victim -- ./hot longjmp %ld 50", BUDGET, *options, many()),
			"victim");

		assert_sampled(victim, many());
		assert_true(number(victim, "unmeasured/unwound") > 0);
		if (strstr(*options, "faults"))
			assert_int_equal(number(victim, "events/faults/max"), 0);
		victim = row(
			measure("%s %s victim -- ./hot fibers %ld 50", BUDGET, *options, many()),
			"victim");
		assert_sampled(victim, many());
		assert_null(json_object_object_get(at(victim, "unmeasured"), "unwound"));
		victim = row(measure("%s %s victim -- ./hot signals %ld %d", BUDGET, *options,
				     5 * many(), getenv("FUNCSTAT_GUEST") ? 3000 : 30),
			     "victim");
		assert_true(strtol(out, NULL, 10) > 5 * many());
		assert_sampled(victim, strtol(out, NULL, 10));
	}
}

TEST(a_budget_counts_by_path_label_and_value)
{
	json_object *run =
		measure("%s --tree victim leaf jumps -- ./hot plain %ld", BUDGET, many());

	/* The calls that are always timed are a function's first, and its nodes share them. */
	assert_sampled(row(run, "leaf"), many());
	assert_int_equal(number(node(run, "victim;leaf"), "calls"), many() / 4 * 3);
	assert_int_equal(number(node(run, "jumps;victim;leaf"), "calls"), many() / 4);
	assert_in_range(number(node(run, "victim;leaf"), "measured"), 200 / 4 * 3, many() / 4);
	assert_in_range(number(node(run, "jumps;victim;leaf"), "measured"), 200 / 4, many() / 8);
	assert_int_equal(json_object_array_length(at(run, "tree")), 5);
	run = measure("%s victim --by 'x & 1' --where 'x >= 100' -- ./hot plain %ld", BUDGET,
		      many());
	assert_sampled(row_labelled(run, "{'x & 1': 1}"), many() / 2 - 50);
	assert_int_equal(number(run, "filtered_out"), 100);
	run = measure("%s victim --by thread -- ./hot family %ld", BUDGET, many());
	assert_int_equal(row_count(run), 6);
	for (size_t i = 0; i < row_count(run); i++)
		assert_sampled(at(run, text("targets/%zu", i)), many());
}

TEST(a_tree_under_a_budget_has_self_totals)
{
	need_host();
	json_object *run = measure("%s --tree -e faults main victim -- ./hot faults %ld 4", BUDGET,
				   many() / 2);
	json_object *outer = at(node(run, "main"), "events/faults"),
		    *inner = at(node(run, "main;victim"), "events/faults");

	assert_estimate(inner, many() / 8);
	assert_in_range(number(outer, "estimated_self"), 0,
			3 * number(inner, "estimated_sum_error") + 1024);
	assert_string_equal(string(outer, "untimed/self_is"), "estimated");
}

ARM64_TEST(a_budget_works_in_a_running_process)
{
	pid_t target = start_waiting("./hot family %ld", many());
	json_object *run = measure("%s -e time victim leaf rare --inherit -p %d --ready-file ready",
				   BUDGET, target);

	assert_int_equal(finish(target), 0);
	assert_sampled(row(run, "victim"), 6 * many());
	assert_sampled(row(run, "leaf"), 6 * many());
	assert_calls(row(run, "rare"), 100, 100);
}

ARM64_TEST(timed_calls_have_their_exact_instructions_under_a_budget)
{
	need_exact_pmu();
	json_object *leaf = row(
		measure("%s -e instructions:u leaf -- ./hot plain %ld", BUDGET, many()), "leaf");

	assert_sampled(leaf, many());
	assert_int_equal(number(leaf, "events/instructions:u/min"), 2);
	assert_int_equal(number(leaf, "events/instructions:u/max"), 2);
	assert_int_equal(number(leaf, "events/instructions:u/estimated_sum"), 2 * many());
}

TEST(a_function_that_has_cooled_down_is_timed_again)
{
	pid_t funcstat = start("funcstat stat %s -I 100ms --json -o run.json -e faults victim -- "
			       "./hot cools %ld 5",
			       BUDGET, many());

	/* Each of those intervals has taken at least as long as a gap may last. */
	await("test -e cooled && wc -l <run.json");
	await("test $(wc -l <run.json) -gt %ld", strtol(out, NULL, 10) + 4);
	must("touch go");
	assert_int_equal(finish(funcstat), 0);
	must("tail -1 run.json");
	assert_int_equal(number(row(parse_report(out), "victim"), "calls"), many() + 5);
	assert_int_equal(number(row(parse_report(out), "victim"), "events/faults/sum"), 5);
}

TEST(a_budget_feeds_hist_and_top_and_spans)
{
	must("funcstat hist %s -e time victim -- ./hot plain 40000", BUDGET);
	assert_contains(out, "victim: 40,000 calls");
	assert_contains(out, "of 40,000 were timed");
	must("funcstat top --batch %s -e time victim -- ./hot plain 40000", BUDGET);
	assert_contains(out, "victim");
	json_object *run =
		measure("%s -e time leaf+0..leaf+4 victim..jumps -- ./hot plain 3000", BUDGET);

	assert_int_equal(number(row(run, "leaf+0..leaf+4"), "calls"), 3000);
	assert_int_equal(number(row(run, "victim..jumps"), "calls"), 3000);
}

TEST(a_budget_is_advised_and_refused_where_it_has_to_be)
{
	must("funcstat stat --hook -e time victim leaf -- ./hot plain %ld", 3 * many());
	assert_contains(err, "With --max-overhead 10%");
	refuses(2, "does not go with trace, --min",
		text("stat %s --min 1us victim -- ./hot", BUDGET));
	refuses(1, "cannot use its result", text("stat %s --by retval victim -- ./hot", BUDGET));
}
