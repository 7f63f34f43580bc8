/* The measured program runs to its normal end, and the counts are right. */
#include "e2e/e2e.h"

static json_object *survives(const char *mode, int returned, int unwound)
{
	/* Hooks take other paths with time alone. */
	if (hooked)
		assert_calls(row(measure("-e time victim -- ./hazards %s", mode), "victim"),
			     returned + unwound, returned);
	json_object *victim = row(measure("-e page-faults victim -- ./hazards %s", mode), "victim");

	assert_calls(victim, returned + unwound, returned);
	assert_string_equal(out, text("%d returned\n", returned));
	if (unwound)
		assert_int_equal(number(victim, "unmeasured/unwound"), unwound);
	return victim;
}

TEST(survives_longjmp)
{
	survives("longjmp", 10, 20);
}
UNDER_HOOKS("arm64", survives_longjmp)
UNDER_BUDGET("arm64", survives_longjmp)

TEST(survives_pthread_exit_and_cancellation)
{
	survives("threads", 20, 20);
}
UNDER_HOOKS("arm64", survives_pthread_exit_and_cancellation)
UNDER_BUDGET("arm64", survives_pthread_exit_and_cancellation)

ARM64_TEST(survives_fibers)
{
	survives("fibers", 30, 0);
}
UNDER_HOOKS("arm64", survives_fibers)
UNDER_BUDGET("arm64", survives_fibers)

TEST(survives_a_signal_stack)
{
	assert_int_equal(number(survives("signal", 20, 0), "events/page-faults/count"), 20);
}
UNDER_HOOKS("arm64", survives_a_signal_stack)
UNDER_BUDGET("arm64", survives_a_signal_stack)

TEST(survives_backtrace)
{
	survives("backtrace", 10, 0);
}
UNDER_HOOKS("arm64", survives_backtrace)
UNDER_BUDGET("arm64", survives_backtrace)

GUEST_TEST(survives_fork_vfork_and_exec)
{
	survives("fork", 10, 0);
	survives("vfork", 10, 0);
	survives("exec", 0, 10);
}
UNDER_HOOKS("arm64", survives_fork_vfork_and_exec)
UNDER_BUDGET("arm64", survives_fork_vfork_and_exec)

GUEST_TEST(survives_seccomp)
{
	survives("seccomp", 10, 0);
}
UNDER_HOOKS("arm64", survives_seccomp)
UNDER_BUDGET("arm64", survives_seccomp)

ARM64_TEST(survives_exceptions_also_through_a_c_library)
{
	json_object *run = measure("may_throw catches libc:qsort_r -- ./cxx");

	assert_string_equal(out, "caught 12, sum 79\n");
	assert_calls(row(run, "may_throw"), 100, 90);
	assert_int_equal(number(row(run, "may_throw"), "unmeasured/unwound"), 10);
	assert_calls(row(run, "catches"), 100, 100);
	assert_calls(row(run, "qsort_r"), 8, 6);
}
UNDER_HOOKS("arm64", survives_exceptions_also_through_a_c_library)
UNDER_BUDGET("arm64", survives_exceptions_also_through_a_c_library)

TEST(survives_rust_panics)
{
	json_object *run = measure("panics::work::may_panic -- ./panics");

	assert_string_equal(out, "caught 5\n");
	assert_calls(row(run, "panics::work::may_panic"), 50, 45);
}
UNDER_HOOKS("arm64", survives_rust_panics)
UNDER_BUDGET("arm64", survives_rust_panics)

ARM64_TEST(go_calls_are_followed_by_goroutine)
{
	json_object *run = measure("-e page-faults main.grow main.wander main.mayPanic "
				   "'main.(*Pages).touch' -- ./goroutines");
	json_object *wander = row(run, "main.wander"), *touch = row(run, "main.(*Pages).touch");

	assert_string_equal(out, "820\n");
	assert_calls(row(run, "main.grow"), 41, 41);
	assert_calls(row(run, "main.mayPanic"), 30, 27);
	assert_calls(wander, 200, 200);
	assert_true(number(wander, "events/time/min") > 1000000);
	assert_int_equal(number(wander, "events/page-faults/count"), 0);
	assert_calls(touch, 30, 30);
	assert_int_equal(number(touch, "events/page-faults/p50"), 7);
	refuses(1, "would crash a Go program", "stat --return uretprobe main.grow -- ./goroutines");
}

TEST(a_uretprobe_is_used_only_where_it_is_safe)
{
	json_object *run = measure("leaf from_left own_return_address work -- ./plain");
#ifdef __x86_64__
	const char *cheapest = "uprobe+uretprobe";
#else
	const char *cheapest = "uprobe+sites";
#endif

	assert_string_equal(string(row(run, "leaf"), "probe"), cheapest);
	assert_string_equal(string(row(run, "from_left"), "probe"), cheapest);
	assert_string_equal(string(row(run, "own_return_address"), "probe"), "uprobe+sites");
	assert_string_equal(string(row(run, "work"), "probe"), "uprobe+sites");
	run = measure("ns::twice -- ./cxx");
	assert_string_equal(string(run, "targets/0/probe"), cheapest);
}

ARM64_TEST(survives_a_handler_that_unwinds_through_a_leaf)
{
	must("./interrupted");
	char *alone = out;
	json_object *poke = row(measure("poke -- ./interrupted"), "poke");

	assert_calls(poke, 1, 1);
	assert_string_equal(string(poke, "probe"), hooked ? "hook" : "uprobe+sites");
	assert_string_equal(out, alone);
}
UNDER_HOOKS("arm64", survives_a_handler_that_unwinds_through_a_leaf)
UNDER_BUDGET("arm64", survives_a_handler_that_unwinds_through_a_leaf)

ARM64_TEST(survives_a_handler_that_no_import_gives_away)
{
	json_object *poke = row(measure("poke -- ./handlers"), "poke");

	assert_string_equal(out, "caught 5\n");
	assert_string_equal(string(poke, "probe"), hooked ? "hook" : "uprobe+sites");
	assert_calls(poke, 10, 5);
#ifdef __x86_64__
	poke = row(measure("poke -- ./swaps"), "poke");
	assert_string_equal(out, "escaped 100\n");
	assert_string_equal(string(poke, "probe"), hooked ? "hook" : "uprobe+sites");
	assert_calls(poke, 100, 0);
#endif
}
UNDER_HOOKS("arm64", survives_a_handler_that_no_import_gives_away)
UNDER_BUDGET("arm64", survives_a_handler_that_no_import_gives_away)

#ifdef __x86_64__
TEST(survives_instructions_that_the_kernel_steps_wrongly)
{
	json_object *run = measure("-e time saves_flags swaps_r8 fills -- ./shapes starts");

	for (size_t i = 0; i < 3; i++)
		assert_calls(at(run, text("targets/%zu", i)), 2, 2);
	assert_int_equal(number(row(run, "fills"), "started_late"), 2);
	must("funcstat report run.json");
	assert_contains(out, "2 calls of fills measured without a string instruction");
	refuses(1, "+0 is where no probe can go", "stat fills+0..fills+2 -- ./shapes starts");
}

TEST(a_call_is_no_site_where_there_may_be_a_shadow_stack)
{
	const char *span = "stat caller+1..caller+16 -- ./shapes exits";

	must("funcstat %s", span);
	assert_int_equal(sh("GLIBC_TUNABLES=glibc.cpu.hwcaps=SHSTK funcstat %s", span), 1);
	assert_contains(err, "+0x1 is where no probe can go");
}
#endif

TEST(a_program_that_copies_its_code_is_refused_or_explained)
{
	refuses(1, "node's --use-largepages copies its code",
		"stat work -- ./family --use-largepages=on");
	refuses(1, "HUGETLB_ELFMAP copies", "stat work -- env HUGETLB_ELFMAP=RW ./family");
	must("funcstat stat work -- ./family --use-largepages=off");
	refuses(128 + SIGTRAP, "died of SIGTRAP. A program that copies its own code",
		"stat work -- ./family copy");
}

ARM64_TEST(every_kind_of_exit_ends_a_call_once)
{
	json_object *run =
		measure("-e page-faults only_returns falls_through with_data loops_to_entry "
			"'tail_*' by_table -- ./shapes exits");

	assert_int_equal(row_count(run), 7);
	for (size_t i = 0; i < row_count(run); i++)
		assert_calls(at(run, text("targets/%zu", i)), 10, 10);
	assert_always(row(run, "tail_direct"), "page-faults", 1);
	assert_string_equal(string(row(run, "tail_direct"), "tail_calls"), "included");
	assert_always(row(run, "tail_indirect"), "page-faults", 0);
	assert_int_equal(number(row(run, "tail_indirect"), "cut_short"), 10);
	assert_int_equal(number(row(run, "by_table"), "cut_short"), 5);
	assert_int_equal(number(row(run, "by_table"), "events/page-faults/sum"), 5);

	if (hooked)
		return;
	run = measure("--return uretprobe -e page-faults tail_direct lands -- ./shapes exits");
	assert_always(row(run, "tail_direct"), "page-faults", 1);
	assert_int_equal(number(row(run, "tail_direct"), "events/page-faults/self"), 0);
	assert_string_equal(string(row(run, "tail_direct"), "tail_calls"), "included");
}
UNDER_HOOKS("arm64", every_kind_of_exit_ends_a_call_once)
UNDER_BUDGET("arm64", every_kind_of_exit_ends_a_call_once)

/* A call faults a second time only if it did not jump, and the program counts those itself. */
ARM64_TEST(conditional_exits_agree_with_the_cpu)
{
	json_object *run = measure("-e page-faults 'condition_*' -- ./shapes conditions");
	char *stayed = out;

	assert_true(row_count(run) >= 17);
	for (size_t i = 0; i < row_count(run); i++) {
		json_object *condition = row(run, text("condition_%02zu", i));

		assert_int_equal(number(condition, "measured"), number(condition, "calls"));
		assert_int_equal(number(condition, "events/page-faults/sum"),
				 number(condition, "calls") + strtol(stayed, &stayed, 10));
	}
}
UNDER_HOOKS("arm64", conditional_exits_agree_with_the_cpu)

/* Whether the process's code is that of its file. */
static bool is_untouched(pid_t pid)
{
	must("grep -m1 r-xp /proc/%d/maps", pid);
	char *rest;
	unsigned long low = strtoul(out, &rest, 16), high = strtoul(rest + 1, &rest, 16);
	unsigned long offset = strtoul(rest + strlen(" r-xp"), NULL, 16);

	must("dd if=/proc/%d/mem of=memory bs=4096 skip=%lu count=%lu", pid, low / 4096,
	     (high - low) / 4096);
	must("dd if=/proc/%d/exe of=file bs=4096 skip=%lu count=%lu", pid, offset / 4096,
	     (high - low) / 4096);
	return !sh("cmp memory file");
}

GUEST_TEST(kill_9_leaves_the_target_running_and_nothing_attached)
{
	pid_t target = start_waiting("./plain 0 >calls");
	pid_t funcstat =
		start("funcstat stat leaf burn work -p %d --ready-file ready 2>/dev/null", target);

	await("test -e ready");
	assert_false(is_untouched(target));
	kill(funcstat, SIGKILL);
	finish(funcstat);
	/* And at other moments: while it loads, attaches and calibrates. */
	for (int delay = 5000; delay < 3000000; delay *= 3) {
		funcstat = start("funcstat stat leaf burn work -p %d 2>/dev/null", target);
		usleep(delay);
		kill(funcstat, SIGKILL);
		finish(funcstat);
	}
	/* The kernel frees the links of a killed process a little later. */
	for (int tries = 0; !is_untouched(target); tries++) {
		assert_true(tries < 200);
		usleep(100000);
	}
	must("touch stop");
	assert_int_equal(finish(target), 0);
}

TEST(other_users_of_the_file_get_no_probes)
{
	pid_t bystander = start_waiting("./plain 1");
	pid_t funcstat = start("funcstat stat leaf --ready-file live -- ./plain 0 >/dev/null 2>&1");

	await("test -e live");
	assert_true(is_untouched(bystander));
	must("touch stop");
	assert_int_equal(finish(funcstat), 0);
}
