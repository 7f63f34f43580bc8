/* Returns that the handler does itself, where the kernel lets it write registers. */
#include "e2e/e2e.h"

#define CALLS "--return sites -e faults small large touch"

static void check_calls(json_object *run)
{
	assert_calls(row(run, "small"), 175, 175);
	assert_always(row(run, "small"), "faults", 1);
	assert_calls(row(run, "large"), 25, 25);
	assert_always(row(run, "large"), "faults", 3);
	assert_calls(row(run, "touch"), 250, 250);
}

/* The kernel handles the trap of each step in that function. */
static int64_t steps_of(const char *options)
{
	return number(
		measure("-e time k:uprobe_post_sstep_notifier -- funcstat stat -o /dev/null %s "
			"--return sites -e time empty -- ./pointers 1000",
			options),
		"targets/0/calls");
}

GUEST_TEST(a_return_is_not_stepped)
{
	need(has("uprobe-skip"), "uprobe-skip");
	assert_true(steps_of("--without uprobe-skip") - steps_of("") > 1400);
}

/* Whichever handler comes second finds that the first has returned already. */
GUEST_TEST(two_funcstats_on_one_function_both_count_right)
{
	EACH_OF (other, "", "--without uprobe-skip") {
		for (int order = 0; order < 2; order++) {
			must("rm -f ready started other.ready");
			pid_t target = start_waiting("./pointers");
			pid_t first = start("funcstat stat --json %s " CALLS
					    " -p %d --ready-file other.ready >other.json",
					    order ? *other : "", target);

			await("test -e other.ready");
			check_calls(measure("%s " CALLS " -p %d --ready-file ready",
					    order ? "" : *other, target));
			assert_int_equal(finish(first), 0);
			assert_int_equal(finish(target), 0);
			check_calls(parse_report(read_file("other.json")));
		}
	}
}
