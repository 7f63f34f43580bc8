/* A call lasts until it returns, through tail calls and inlining. */
#include "e2e/e2e.h"

static void check_faults(json_object *run, const char *name, int calls, int faults)
{
	assert_calls(row(run, name), calls, calls);
	assert_always(row(run, name), "faults", faults);
	assert_int_equal(number(row(run, name), "cut_short"), 0);
}

GUEST_TEST(tail_calls_give_one_answer_however_returns_are_caught)
{
	for (const char **way = (const char *[]){ "auto", "sites", "uretprobe", NULL }; *way;
	     way++) {
		json_object *run =
			measure("--return %s -e faults only_jumps into_libc -- ./tails", *way);

		check_faults(run, "only_jumps", 10, 3);
		check_faults(run, "into_libc", 10, 3);
		run = measure("--return %s -e faults only_jumps first middle last -- ./tails",
			      *way);
		check_faults(run, "only_jumps", 10, 3);
		check_faults(run, "first", 10, 3);
		check_faults(run, "middle", 10, 2);
		check_faults(run, "last", 50, 1);
		assert_int_equal(number(row(run, "only_jumps"), "events/faults/self"), 0);
		assert_int_equal(number(row(run, "first"), "events/faults/self"), 10);
	}
}

TEST(tail_calls_that_go_round_are_calls_of_their_own)
{
	check_faults(measure("-e faults even -- ./tails"), "even", 40, 1);
	json_object *even = row(measure("-e faults even -- ./tails deep"), "even");

	assert_calls(even, 101, 101);
}

TEST(tail_calls_to_an_unknown_place_are_counted_and_marked)
{
	json_object *run = measure("-e faults before_pointer by_pointer -- ./tails");

	for (size_t i = 0; i < 2; i++) {
		assert_always(at(run, text("targets/%zu", i)), "faults", 1);
		assert_int_equal(number(run, text("targets/%zu/cut_short", i)), 10);
	}
	must("funcstat report run.json");
	assert_contains(out, " >10 ");
	assert_contains(out, "! 20 calls of ");
	assert_contains(out, "uretprobe");
	must("funcstat trace --json -e faults before_pointer -- ./tails | grep -c "
	     "'\"cut_short\":true'");
	assert_string_equal(out, "10\n");
	check_faults(measure("--return uretprobe -e faults before_pointer -- ./tails"),
		     "before_pointer", 10, 2);
}

TEST(tail_calls_that_never_return_are_not_paired_with_a_later_call)
{
	for (const char **others = (const char *[]){ "", "middle", "middle last", NULL }; *others;
	     others++) {
		json_object *first =
			row(measure("-e faults first %s -- ./tails longjmp", *others), "first");

		assert_calls(first, 30, 10);
		assert_int_equal(number(first, "events/faults/min"), 3);
		assert_int_equal(number(first, "events/faults/max"), 3);
	}
}
UNDER_HOOKS(NULL, tail_calls_that_never_return_are_not_paired_with_a_later_call)

TEST(tail_calls_end_on_the_fiber_that_made_them)
{
	assert_calls(row(measure("-e time first -- ./tails fibers"), "first"), 20, 19);
	json_object *run = measure("-e time first middle last -- ./tails fibers");

	for (size_t i = 0; i < 3; i++)
		assert_calls(at(run, text("targets/%zu", i)), 20, 19);
}
UNDER_HOOKS(NULL, tail_calls_end_on_the_fiber_that_made_them)

ARM64_TEST(tail_calls_are_callees_with_their_own_stacks)
{
	must("funcstat stat --callees=3 --folded -e faults only_jumps -- ./tails");
	assert_contains(out, "only_jumps;first 10\nonly_jumps;first;middle "
			     "10\nonly_jumps;first;middle;last 10\n");
	must("funcstat trace --json --stack -e time first middle -- ./tails | grep -c "
	     "'\"stack\":.*\"main\"'");
	assert_string_equal(out, "20\n");
}

TEST(tail_calls_are_followed_within_a_budget)
{
	json_object *run = measure("--max-overhead 90%% -e faults only_jumps first -- ./tails");

	for (size_t i = 0; i < 2; i++) {
		json_object *target = at(run, text("targets/%zu", i));

		assert_null(json_object_object_get(at(target, "unmeasured"), "unwound"));
		assert_int_equal(number(target, "events/faults/min"), 3);
		assert_int_equal(number(target, "events/faults/max"), 3);
	}
}

ARM64_TEST(tail_calls_belong_to_the_inlined_function_that_makes_them)
{
	check_faults(measure("-e faults inlined_jump -- ./tails"), "inlined_jump", 10, 2);
	json_object *run = measure("-e faults inlined_jump holds_inlined last -- ./tails");

	check_faults(run, "inlined_jump", 10, 2);
	check_faults(run, "holds_inlined", 10, 3);
	check_faults(run, "last", 50, 1);
}
UNDER_HOOKS("arm64", tail_calls_belong_to_the_inlined_function_that_makes_them)

static void check_inlining(const char *program)
{
	json_object *run = measure("-e faults outer inner innermost -- ./%s", program);

	for (size_t i = 0; i < 3; i++) {
		const char *name = string(run, text("targets/%zu/name", i));
		bool outer = !strncmp(name, "outer", strlen("outer"));

		check_faults(run, name, outer ? 20 : 40, outer ? 2 : 1);
	}
	run = measure("-e time std::mutex::lock libc:pthread_mutex_lock -- ./%s", program);
	json_object *lock = row(run, "std::mutex::lock()");

	assert_calls(lock, 20, 20);
	/* The nested call's probes are part of what the pass took longer. */
	assert_true(number(lock, "overhead_ns") >
		    number(row(run, "pthread_mutex_lock"), "overhead_ns"));
}

ARM64_TEST(an_inlined_function_includes_the_calls_that_it_makes)
{
	check_inlining("inlining");
#ifdef __x86_64__
	check_inlining("inlining-clang");
#endif
}
UNDER_HOOKS("arm64", an_inlined_function_includes_the_calls_that_it_makes)

/* The program calls last() 200,000 times itself, in the time of ten calls that jump there. */
GUEST_TEST(probes_come_off_a_tail_calls_destination_that_is_mostly_called_otherwise)
{
	json_object *middle = row(measure("-e time middle -- ./tails busy"), "middle");

	assert_calls(middle, 10, 10);
	assert_in_range(number(middle, "cut_short"), 5, 9);
	assert_contains(err, "tail calls to last were no longer followed");
	/* Its code is as it was while the run goes on. */
	assert_string_equal(out, "same\n");
}
