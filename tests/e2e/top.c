/* top, in a real terminal. */
#include "e2e/e2e.h"

#define TMUX "LC_ALL=C.UTF-8 tmux -S socket "

/* The shell stays, so that what top leaves behind can be seen. */
static void open_terminal(const char *command)
{
	FILE *script = fopen("script", "w");

	need_program("tmux");
	fprintf(script, "stty -g >before; %s; echo status $?; stty -g >after; read line\n",
		command);
	fclose(script);
	start("env " TMUX "-f /dev/null -D >/dev/null 2>&1");
	await("test -S socket");
	must(TMUX "new-session -d -x 80 -y 24 'sh script'");
}

static void press(const char *keys)
{
	must(TMUX "send-keys %s", keys);
}

/* A capture can fall in the middle of a redraw, so each thing on the screen is waited for. */
static void see(const char *pattern)
{
	await(TMUX "capture-pane -p | tee /dev/stderr | grep -E '%s'", pattern);
}

static void see_line(int line, const char *pattern)
{
	await(TMUX "capture-pane -p | tee /dev/stderr | sed -n %dp | grep -E '%s'", line, pattern);
}

static void see_selected(const char *name)
{
	await(TMUX "capture-pane -pe | tee /dev/stderr | grep -E '[[;]7m.*%s'", name);
}

static void assert_restored(void)
{
	await("test -s after");
	must("cmp before after && " TMUX "display -p '#{alternate_on}#{cursor_flag}'");
	assert_string_equal(out, "01\n");
}

TEST(top_keys)
{
	open_terminal("funcstat top -I 200 -e faults burn leaf 'from_*' -- ./plain slowly 2");
	see_line(3, "^ burn .*%");
	press("'<' '<'");
	see_line(2, "function\\+");
	see_line(6, "^ leaf");
	/* The selection has stayed with whichever row had the most time at the first key. */
	press("Home Down");
	see_selected("from_left");
	press("i");
	see_line(5, "^ from_left");
	see_selected("from_left");

	press("End");
	see_selected("burn");
	press("Home");
	see_selected("leaf");
	press("PgDn");
	see_selected("burn");
	press("PgUp");
	see_selected("leaf");

	press("/ l e a");
	see("filter: lea_");
	see_line(3, "^ leaf");
	see_line(4, "^ *$");
	press("Enter e t");
	see_line(1, "total of .*, faults per call");
	press("Enter");
	see("^  plain [0-9]+ ");
	see("leaf in /");
	see("faults: mean 0");
	press("'?'");
	see("pause the display");
	see("trend");
	press("'?' Space");
	see_line(1, "PAUSED");
	press("r");
	see("The total starts again");
	see("^ leaf +[1-9]");
	press("s");
	see("Saved funcstat-");
	must("cat funcstat-*.json");
	assert_true(number(row(parse_report(out), "leaf"), "calls") > 0);

	must(TMUX "resize-window -x 140 -y 40");
	see_line(2, "object");
	see_line(40, "quit|Saved");
	must(TMUX "resize-window -x 10 -y 3");
	see_line(1, "^funcstat t$");
	must(TMUX "resize-window -x 80 -y 24");
	see_line(1, "per call");
	press("q");
	see("status 143");
	assert_restored();
}

TEST(top_works_in_ascii_and_leaves_the_total_when_the_target_ends)
{
	open_terminal("LC_ALL=C NO_COLOR=1 funcstat top -I 50 -e time leaf -- ./plain slowly");
	see("^ leaf .*#");
	must(TMUX "capture-pane -pe");
	assert_lacks(out, "[36m");
	assert_lacks(out, "\342");
	must("touch stop");
	see("status 0");
	see("total of");
	assert_restored();
}

TEST(top_restores_the_terminal_at_a_signal)
{
	pid_t target = start("./plain slowly >/dev/null");

	await("grep -q plain /proc/%d/comm", target);
	open_terminal(text("trap : INT; funcstat top leaf -p %d", target));
	see("^ leaf");
	press("C-c");
	see("status 0");
	assert_restored();
}

TEST(top_finds_a_hot_function_and_probes_it)
{
	pid_t target = start("./plain slowly >/dev/null");

	await("grep -q plain /proc/%d/comm", target);
	open_terminal(text("funcstat top -I 300 -p %d", target));
	see("^ burn +[0-9.]+% +sampled");
	press("/ b u r n Enter p");
	see("^\\*burn +[0-9.]+% +[1-9][0-9.,]* +[0-9.]+% +~?[0-9.]+[mu]s");
	press("Enter");
	see(text("^  plain %d ", target));
	press("Enter p");
	see("^ burn +[0-9.]+% +sampled");
	press("p");
	see("^\\*burn +[0-9.]+% +[1-9]");
	kill(target, SIGKILL);
	see("status 0");
}

TEST(top_hooks_the_selected_functions)
{
	pid_t target = start("./planted loop 100000000");

	await("grep -q planted /proc/%d/comm", target);
	open_terminal(text("funcstat top --hook -I 300 -p %d", target));
	see("^ long_loop +[0-9.]+% +sampled");
	press("/ l o n g _ Enter p");
	see("^\\*long_loop +[0-9.]+% +[1-9]");
	press("c");
	see("^ handle +100% +sampled");
	press("Down p");
	see("^\\*handle +[0-9.]+% +[1-9]");
	see("^\\*long_loop .* [1-9]");
	press("s");
	see("Saved funcstat-");
	must("cat funcstat-*.json");
	assert_string_equal(string(row(parse_report(out), "handle"), "probe"), "hook");
	press("p");
	see("Took the hooks out of handle");
	see("^\\*long_loop .* [1-9]");
	press("q");
	see("the longest pause");
	see("status 0");
	assert_true(number(row(measure("handle -n 3 -p %d", target), "handle"), "calls") == 3);
}

TEST(top_says_when_a_hook_does_not_go_back_in)
{
	need_host();
	pid_t target = start("./planted loop 100000000");

	await("grep -q planted /proc/%d/comm", target);
	open_terminal(text("funcstat top --hook -I 300 -p %d", target));
	see("^ long_loop +[0-9.]+% +sampled");
	press("/ l o n g _ Enter p");
	see("^\\*long_loop +[0-9.]+% +[1-9]");
	press("c");
	see("^ handle +100% +sampled");
	/* It has no descriptor left to take new hooks by. */
	must("prlimit --pid %d --nofile=3", target);
	press("Down p");
	see("the hooks of long_loop did not go back in");
	press("q");
	see("status 0");
}

TEST(top_leads_from_a_leaf_to_its_callers_and_explains_one)
{
	pid_t target = start("./planted loop 100000000");

	await("grep -q planted /proc/%d/comm", target);
	open_terminal(text("funcstat top -I 300 -p %d", target));
	see("^ long_loop +[0-9.]+% +sampled");
	press("/ l o n g _ Enter c");
	see_line(1, "callers of long_loop, ");
	see_line(3, "^ handle +100% +sampled");
	press("c");
	see_line(1, "callers of long_loop < handle");
	see_line(3, "^ main +100%");
	press("Escape");
	see_line(3, "^ handle +100%");
	press("p");
	see("^[*!]handle +[0-9.]+% +[1-9]");
	press("x");
	see("long_loop < handle");
	see("^The slowest");
	press("Escape");
	see("^[*!]handle");
	press("q");
	see("status 0");
}

GUEST_TEST(top_finds_and_probes_kernel_functions_of_everyone)
{
	need_guest();
	start("dd if=/dev/urandom of=/dev/null bs=64k 2>/dev/null");
	open_terminal("funcstat top -I 500 -e time");
	see("^ chacha_permute .* sampled");
	press("/ c h a c h a _ p e r Enter p");
	see("^[*!]chacha_permute +[0-9.]+% +[1-9]");
	press("q");
	see("status 0");
}

TEST(top_shows_the_call_tree)
{
	open_terminal("funcstat top -I 200 -e time --callees from_left -- ./plain slowly");
	see("^ leaf +[1-9]");
	press("/ f r o m Enter Enter");
	see("^  call tree");
	see("^    leaf +[1-9]");
	see("^  plain [0-9]+ ");
}

TEST(top_prints_plain_tables_to_a_pipe)
{
	must("funcstat top -I 10 -e time nap -- ./faults nap");
	assert_lacks(out, "\033");
	assert_contains(out, "Z  last ");
	assert_contains(out, "Z  total of ");
	must("funcstat top --json -I 10 -e time leaf -- ./plain 2000 3");
	json_object *runs = parse_lines(out);
	int64_t calls = 0;

	for (size_t i = 0; i < json_object_array_length(runs); i++)
		calls += number(runs, text("%zu/targets/0/calls", i));
	/* The intervals, and then the total. */
	assert_int_equal(calls, 2 * 12000);
}

TEST(top_goes_down_to_a_lines_passes_and_back)
{
	need_host();
	open_terminal("funcstat top -I 200 -- ./spends shares 100000");
	press("/ o u t Enter");
	see("^\\[out\\]");
	see_selected("outer");
	press("Enter");
	see_line(1, "callees of outer");
	see_line(3, "%.* heavy");
	see("%.* hidden");
	press("Home Down");
	see_selected("hidden");
	press("l");
	see_line(1, "lines of hidden < outer");
	see_selected("twice");
	press("Escape");
	see_selected("hidden");
	press("Escape");
	see("^\\[out\\]");
	press("l");
	see_selected("half");
	press("Enter");
	see("^spends.c:[0-9]+: [0-9,]+ calls");
	press("Escape");
	see_selected("half");
	press("Escape");
	see("^\\[out\\]");
	see_selected("outer");
	press("q");
	assert_restored();
}

TEST(top_shows_blocked_time)
{
	EACH_OF (targets, "", "long_nap short_nap") {
		must("funcstat top --off-cpu -I 10s %s -- ./spends naps 20", *targets);
		assert_contains(out, " blocked");
		assert_non_null(strstr(out, " long_nap "));
		assert_true(strstr(out, " long_nap ") < strstr(out, " short_nap "));
	}
}
