/* Every back end gives the same account of the same calls. */
#include "e2e/e2e.h"

/* With time alone, hooks take a path of their own. */
static const struct backend {
	const char *options, *prefix;
	bool has_faults;
} backends[] = {
	{ "-e faults", "", true },
	{ "--hook -e faults", "", true },
	{ "--hook -e time", "", false },
	{ "-e faults", "region:", true },
	{ "--hook -e faults main", "region:", true },
};

static const struct known_case {
	const char *target, *beside, *options;
	int64_t calls, measured, unwound, below_min;
	bool by_faults, of_functions;
} cases[] = {
	{ "step", NULL, "", 10, 10 },
	{ "step", NULL, "--raw", 10, 10 },
	{ "step", NULL, "--skip 3", 7, 7 },
	{ "step", NULL, "-n 4", 4, 4 },
	{ "step", NULL, "--skip 8 -n 4", 2, 2 },
	{ "step", NULL, "--min 1500us", 10, 10 },
	{ "step", NULL, "--min 1000s", .below_min = 10 },
	{ "step", NULL, "--min faults=650", 4, 4, .below_min = 6, .by_faults = true },
	{ "step", NULL, "--min faults=650 -n 2", 2, 2, .below_min = 6, .by_faults = true },
	{ "inner", "step", "--tree", 20, 20 },
	{ "inner", "step", "--by comm", 20, 20 },
	{ "risky", "guard", "", 10, 7, 3 },
	{ "descend", NULL, "", 100, 100 },
	{ "ping", "pong", "", 501, 501, .of_functions = true },
	{ "step", NULL, "--where 'faults > 250'", 8, 8, .of_functions = true },
};

#define EACH_BACKEND(backend)                                                                      \
	for (const struct backend *backend = backends; backend < *(&backends + 1); backend++)

static int64_t number_or_0(json_object *object, const char *key)
{
	return json_object_get_int64(json_object_object_get(object, key));
}

static bool can_take(const struct backend *backend, const struct known_case *known)
{
	/* With a function beside them, regions take no -n. */
	return (backend->has_faults || !known->by_faults) &&
	       !(*backend->prefix && known->of_functions) &&
	       !(strstr(backend->options, "main") &&
		 (strstr(known->options, "-n ") || strstr(known->options, "--skip")));
}

static void check_case(const struct backend *backend, const struct known_case *known)
{
	char *arguments =
		text("%s %s %s%s %s%s", backend->options, known->options, backend->prefix,
		     known->target, known->beside ? backend->prefix : "", known->beside ?: "");
	json_object *found = row(measure("%s -- ./cases", arguments), known->target);

	assert_string_equal(text("%s: %ld calls, %ld measured, %ld unwound, %ld below", arguments,
				 number(found, "calls"), number(found, "measured"),
				 number_or_0(at(found, "unmeasured"), "unwound"),
				 number_or_0(found, "below_min")),
			    text("%s: %ld calls, %ld measured, %ld unwound, %ld below", arguments,
				 known->calls, known->measured, known->unwound, known->below_min));
}

TEST(all_back_ends_count_alike)
{
	need_host();
	EACH_BACKEND (backend)
		for (const struct known_case *known = cases; known < *(&cases + 1); known++)
			if (can_take(backend, known))
				check_case(backend, known);
}

GUEST_TEST(a_long_chain_of_tail_calls_is_measured_whole)
{
	json_object *run = measure("-e time ping pong -- ./cases");

	assert_calls(row(run, "ping"), 501, 501);
	assert_calls(row(run, "pong"), 500, 500);
}

/* A sleep is never shorter than it was asked to be, and a callee never longer than its caller. */
TEST(all_back_ends_give_times_that_add_up)
{
	need_host();
	EACH_BACKEND (backend) {
		json_object *run = measure("%1$s %2$sstep %2$sinner -- ./cases", backend->options,
					   backend->prefix);
		json_object *step = at(row(run, "step"), "events/time"),
			    *inner = at(row(run, "inner"), "events/time");

		assert_true(number(inner, "min") > 950000);
		assert_true(number(step, "sum") < number(run, "duration_ns"));
		assert_int_equal(number(step, "sum") - number(step, "self"), number(inner, "sum"));
	}
}

TEST(in_a_trace_every_call_counts_toward_the_limit)
{
	need_host();
	EACH_BACKEND (backend)
		if (backend->has_faults && !strstr(backend->options, "main"))
			assert_int_equal(json_object_array_length(
						 trace("%s --min faults=650 -n 8 %sstep -- ./cases",
						       backend->options, backend->prefix)),
					 2);
}

TEST(an_interval_has_extremes_that_its_calls_had)
{
	need_host();
	EACH_BACKEND (backend) {
		if (!backend->has_faults)
			continue;
		must("rm -f go runs");
		pid_t funcstat =
			start("funcstat stat --json -I 50ms -o runs %s %sstep -- ./cases rounds",
			      backend->options, backend->prefix);

		await("jq -se '[.[].targets[] | select(.name == \"step\").calls] | add == 2' runs");
		must("touch go");
		assert_int_equal(finish(funcstat), 0);
		must("jq -sc '[.[] | select(.interval).targets[] | select(.name == \"step\" and "
		     ".calls > "
		     "0).events.faults] | last | [.min, .max]' runs");
		assert_string_equal(out, "[1203,1203]\n");
	}
}

TEST(a_glob_matches_the_same_regions_with_hooks_and_without)
{
	need_host();
	for (const char **glob = (const char *[]){ "odd [name] \xc3\xa9", "odd \\[*\\] ?",
						   "[[:alpha:]]dd[!a-z]*", NULL };
	     *glob; glob++)
		for (const char **hooks = (const char *[]){ "", "--hook main", NULL }; *hooks;
		     hooks++)
			assert_calls(
				row(measure("-e time %s 'region:%s' -- ./cases", *hooks, *glob),
				    "odd [name] \xc3\xa9"),
				1, 1);
}

GUEST_TEST(hooks_and_kernel_probes_share_a_run)
{
	need_guest();
	json_object *run =
		measure("--hook --tree -e faults step inner k:hrtimer_nanosleep -- ./cases");

	assert_string_equal(string(node(run, "step;inner"), "probe"), "hook");
	assert_calls(node(run, "step;inner"), 20, 20);
	assert_calls(node(run, "hrtimer_nanosleep"), 20, 20);
	assert_contains(err, "each kind has its own tree");
	refuses(2, "cannot count hooked and kernel functions together",
		"stat --hook -n 5 step k:vfs_read -- ./cases");
}
