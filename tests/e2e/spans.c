/* Source lines, offsets and USDT markers. */
#include "e2e/e2e.h"

#define EACH_BUILD(name) for (const char *const *name = builds; *name; name++)

#ifdef __x86_64__
static const char *const builds[] = { "lines-O0", "lines-O2", "lines-clang-O0", "lines-clang-O2",
				      NULL };
#else
static const char *const builds[] = { "lines-O0", "lines-O2", NULL };
#endif

static long line_of(const char *label)
{
	must("grep -n '/\\* %s \\*/' lines.c", label);
	return strtol(out, NULL, 10);
}

static char *lines(const char *first, const char *last)
{
	return last ? text("lines.c:%ld-%ld", line_of(first), line_of(last))
		    : text("lines.c:%ld", line_of(first));
}

ARM64_TEST(lines_have_their_own_faults_and_those_of_their_calls)
{
	char *loop = lines("loop", "loop end"), *body = lines("body", NULL),
	     *calls = lines("calls", "calls end");
	char *inlined = lines("inlined", NULL), *recursion = lines("recursion", "recursion end"),
	     *jumps = lines("jumps", NULL);

	EACH_BUILD (build) {
		json_object *run = measure("-e faults %s %s %s %s %s %s touch -- ./%s", loop, body,
					   calls, inlined, recursion, jumps, *build);

		assert_calls(row(run, loop), 10, 10);
		assert_int_equal(number(row(run, loop), "events/faults/sum"), 28 + 2 * 7);
		assert_calls(row(run, body), 42, 42);
		assert_always(row(run, body), "faults", 1);
		assert_always(row(run, calls), "faults", 3);
		assert_int_equal(number(row(run, calls), "events/faults/self"), 20);
		assert_calls(row(run, inlined), 20, 20);
		assert_always(row(run, inlined), "faults", 1);
		assert_calls(row(run, recursion), 30, 30);
		assert_int_equal(number(row(run, recursion), "events/faults/sum"),
				 10 * (1 + 2 + 3));
		assert_calls(row(run, jumps), 15, 10);
		assert_int_equal(number(row(run, jumps), "unmeasured/unwound"), 5);
	}
}
UNDER_HOOKS("arm64", lines_have_their_own_faults_and_those_of_their_calls)
UNDER_BUDGET(NULL, lines_have_their_own_faults_and_those_of_their_calls)

ARM64_TEST(lines_have_their_exact_instructions_also_where_they_meet)
{
	need_exact_pmu();
	char *thirty = lines("thirty", NULL), *seventy = lines("seventy", NULL),
	     *both = lines("thirty", "seventy");

	EACH_BUILD (build) {
		json_object *run = measure("-e instructions:u %s %s %s known -- ./%s", thirty,
					   seventy, both, *build);

		assert_always(row(run, thirty), "instructions:u", 30);
		assert_always(row(run, seventy), "instructions:u", 70);
		assert_always(row(run, both), "instructions:u", 100);
	}
}
UNDER_HOOKS("arm64", lines_have_their_exact_instructions_also_where_they_meet)

/* Once for each time that its condition is tested. */
TEST(the_head_of_a_loop_is_passed_once_a_round)
{
	char *head = lines("loop", NULL);
	json_object *run = measure("-e faults %s -- ./lines-O0", head);

	assert_calls(row(run, head), 42 + 7, 42 + 7);
	assert_always(row(run, head), "faults", 0);
}
UNDER_HOOKS(NULL, the_head_of_a_loop_is_passed_once_a_round)

/* lines.counts has gcov's "COUNT: LINE: SOURCE" for the lines labelled count. */
TEST(passes_agree_with_gcov)
{
	must("cut -d: -f2 lines.counts | sed 's/^ */lines.c:/' | xargs");
	char *targets = strtok(out, "\n");

	EACH_BUILD (build) {
		json_object *run = measure("-e time %s -- ./%s", targets, *build);

		assert_int_equal(row_count(run), 10);
		for (char *line = read_file("lines.counts"); *line; line = strchr(line, '\n') + 1) {
			long count = strtol(line, &line, 10);

			assert_calls(row(run, text("lines.c:%ld", strtol(line + 1, NULL, 10))),
				     count, count);
		}
	}
}
UNDER_HOOKS(NULL, passes_agree_with_gcov)

TEST(markers_pair_like_brackets_and_raise_their_semaphore)
{
	json_object *pair = row(measure("-e faults usdt:work:begin..end -- ./lines-O2"),
				"usdt:work:begin..end");

	assert_string_not_equal(out, "0\n");
	assert_calls(pair, 30, 30);
	assert_int_equal(number(pair, "events/faults/sum"), 10 * (1 + 2 + 3));
	refuses(1, "no marker 'ned'", "stat usdt:work:begin..ned -- ./lines-O2");
	refuses(1, "no markers of the provider 'play'", "stat usdt:play:a..b -- ./lines-O2");
}
UNDER_HOOKS("arm64", markers_pair_like_brackets_and_raise_their_semaphore)

TEST(offsets_are_of_whole_instructions)
{
	bool exact = has_exact_pmu();
	json_object *run =
		measure("-e %s thousand+0xc..thousand+0x258 caller+0..caller+16 -- ./shapes",
			exact ? "instructions:u" : "time");

	assert_calls(row(run, "thousand+0xc..thousand+0x258"), 100, 100);
	if (exact) {
		assert_always(row(run, "thousand+0xc..thousand+0x258"), "instructions:u", 147);
		assert_always(row(run, "caller+0..caller+16"), "instructions:u",
			      4 + 2 + 1002 + 40003);
	}
	refuses(1, "inside an instruction", "stat thousand+1..thousand+12 -- ./shapes");
	refuses(1, "past the function's end", "stat two+0..two+12 -- ./shapes");
}
UNDER_HOOKS("arm64", offsets_are_of_whole_instructions)

TEST(lines_that_cannot_be_measured_are_explained)
{
	long line = line_of("after a blank");

	refuses(1, text("nearest lines are %ld and %ld", line - 2, line),
		text("stat lines.c:%ld -- ./lines-O0", line - 1));
	refuses(1, "Build it with -g", "stat panics.rs:5 -- ./goroutines-stripped");
	refuses(1, "no code from a file named ines.c", "stat ./lines-O0:ines.c:20");
	must("funcstat list --lines ./lines-O0:work");
	assert_contains(out, text("\n%5ld * ", line));
	assert_lacks(out, text("\n%5ld * ", line - 1));
	if (!getenv("FUNCSTAT_GUEST"))
		assert_contains(out, "sink++;");
}

TEST(inlined_functions_are_measured_at_all_their_places)
{
	bool exact = has_exact_pmu();

	EACH_BUILD (build) {
		json_object *run = measure("-e faults%s inlined fill fifty -- ./%s",
					   exact ? ",instructions:u" : "", *build);

		assert_calls(row(run, "inlined"), 20, 20);
		assert_always(row(run, "inlined"), "faults", 1);
		assert_calls(row(run, "fill"), 40, 40);
		assert_int_equal(number(row(run, "fill"), "events/faults/sum"), 130);
		assert_calls(row(run, "fifty"), 20, 20);
		/* Unoptimised, it ends in a nop. */
		if (exact)
			assert_always(row(run, "fifty"), "instructions:u",
				      strstr(*build, "O0") ? 51 : 50);
	}
}
UNDER_HOOKS("arm64", inlined_functions_are_measured_at_all_their_places)

TEST(spans_work_in_hist_top_trace_and_events)
{
	char *calls = lines("calls", "calls end");

	must("funcstat hist -e faults %s -- ./lines-O2", calls);
	assert_contains(out, "faults: mean 3");
	must("funcstat top --batch -e faults %s -- ./lines-O2", calls);
	assert_contains(out, calls);
	must("funcstat trace --json -e faults %s -- ./lines-O2 | grep -c '\"faults\":3}'", calls);
	assert_string_equal(out, "10\n");
	must("funcstat events --csv -e faults %s -- ./lines-O2 | grep -c ,%s$", calls, calls);
	assert_string_equal(out, "30\n");
}

TEST(spans_under_hooks_need_no_root_and_are_compared)
{
	char *calls = lines("calls", "calls end");

	must("chmod 777 .; mkdir own; cp \"$(which funcstat)\" lines-O2 with_capabilities own");
	must("own/with_capabilities 0 own/funcstat stat --json %s -- own/lines-O2 | tail -1",
	     calls);
	assert_calls(row(parse_report(out), calls), 10, 10);
	assert_string_equal(string(parse_report(out), "targets/0/probe"), "hook");
	must("funcstat compare --hook -r 3 --json -e faults %s --old ./lines-O0 --new ./lines-O2",
	     calls);
	assert_contains(out, text("\"name\":\"%s\"", calls));
	char *hookable = text("\n%5ld * ", line_of("after a blank"));

	must("funcstat list --hook --lines ./lines-O0:work");
	assert_contains(out, hookable);
}
