/* explain finds causes that are planted in one call of 100. */
#include "e2e/servers.h"

static json_object *explain(const char *arguments)
{
	must("funcstat explain --json -o run.json %s", arguments);
	return at(parse_report(read_file("run.json")), "targets/0");
}

static const char *frames_of(json_object *stack)
{
	return json_object_to_json_string_ext(at(stack, "frames"), JSON_C_TO_STRING_PLAIN);
}

static int64_t time_of(json_object *group)
{
	return number(group, "events/time/count") ? number(group, "events/time/sum") : 0;
}

static void check_sums(json_object *group)
{
	static const char *const states[] = { "running", "waiting", "blocked" };
	json_object *stacks = at(group, "stacks");
	int64_t all = 0, count = (int64_t)json_object_array_length(stacks);

	for (int state = 0; state < 3; state++) {
		int64_t ns = number(group, text("%s_ns", states[state])), found = 0;

		for (int i = 0; i < count; i++)
			if (!strcmp(string(stacks, text("%d/state", i)), states[state]))
				found += number(stacks, text("%d/ns", i));
		/* Each share is rounded. */
		assert_in_range(ns - found, 0, 1000);
		all += ns;
	}
	assert_int_equal(all, time_of(group));
}

/* Gives the first stack of the slow calls. */
static json_object *check_cause(json_object *target, const char *state, const char *frames,
				const char *finding)
{
	assert_int_equal(number(target, "slow/calls") + number(target, "typical/calls"),
			 number(target, "measured"));
	assert_int_equal(time_of(at(target, "slow")) + time_of(at(target, "typical")),
			 number(target, "events/time/sum"));
	check_sums(at(target, "slow"));
	check_sums(at(target, "typical"));
	assert_contains(string(target, "finding"), finding);
	assert_string_equal(string(target, "slow/stacks/0/state"), state);
	assert_contains(frames_of(at(target, "slow/stacks/0")), frames);
	return at(target, "slow/stacks/0");
}

GUEST_TEST(explain_finds_a_sleep)
{
	json_object *target = explain("handle --show request -- ./planted sleep");
	json_object *stack =
		check_cause(target, "blocked", "\"usleep\",\"flush\",\"handle\"]",
			    "blocked in usleep, called from flush. A typical call spends");

	assert_contains(frames_of(stack), "\"do_nanosleep\"");
	assert_null(json_object_object_get(stack, "waker"));
	assert_in_range(number(target, "slow/calls"), 1, 10);
	assert_true(number(target, "slow/blocked_ns") + number(target, "typical/blocked_ns") >
		    10 * 29000000L);
	assert_int_equal(json_object_array_length(at(target, "slowest")), 10);
	assert_int_equal(number(target, "slowest/0/events/time"),
			 number(target, "events/time/max"));
	assert_true(number(target, "slowest/9/values/request") > 0);
}

/* The timer's interrupt lands in user code, where x86 runs it on that thread's own stack. */
GUEST_TEST(the_thread_that_a_timer_interrupts_is_no_waker)
{
	const char *target = json_object_to_json_string_ext(
		explain("handle -- ./planted busy_sleep"), JSON_C_TO_STRING_PLAIN);

	assert_contains(target, "\"do_nanosleep\"");
	assert_lacks(target, "\"waker\":\"");
}

GUEST_TEST(explain_finds_a_mutex_and_its_holder)
{
	json_object *stack = check_cause(explain("handle -- ./planted mutex"), "blocked",
					 "\"take_turn\",\"handle\"]",
					 "called from take_turn, until woken by holder ");

	assert_string_equal(string(stack, "waker"), text("holder %ld", number(stack, "other_tid")));
	assert_string_equal(string(stack, "lock"), "stats_mu");
	assert_contains(
		json_object_to_json_string_ext(at(stack, "waker_frames"), JSON_C_TO_STRING_PLAIN),
		"\"stats_flush\",\"hold\"");
	must("funcstat report run.json | tr -s '\\n ' ' '");
	assert_contains(out, "Blocked on stats_mu, which stats_flush released.");
	assert_contains(out, "blocked on stats_mu, woken by holder");
}

/* Other tests share the CPUs, and a thread that runs for long would mostly wait for them. */
#define FIRST "nice -n -20 "

TEST(explain_sees_through_a_function_pointer_and_stripped_code)
{
	need_host();
	check_cause(explain("handle -- " FIRST "./planted loop"), "running",
		    "[\"long_loop\",\"handle\"]", "running in long_loop, called from handle.");
	must("strip -K handle -o bare planted && printf 'bare+0x%%x' 0x$(nm planted | awk '/ "
	     "long_loop/ { print $1 }')");
	char *name = out;

	check_cause(explain("handle -- " FIRST "./bare loop"), "running",
		    text("[\"%s\",\"handle\"]", name), name);
}

TEST(explain_finds_page_faults)
{
	need_host();
	json_object *target = explain("handle --min page-faults=2000 -- ./planted faults");

	assert_int_equal(number(target, "slow/calls"), 10);
	assert_in_range(number(target, "slow/events/page-faults/sum"), 40000, 40100);
	check_sums(at(target, "slow"));
	/* How long the calls waited for a CPU depends on the machine, so that is taken out. */
	must("jq '.targets[0].slow |= (.waiting_ns = 0 | del(.stacks[] | select(.state == "
	     "\"waiting\")))' run.json | funcstat report --json -");
	assert_contains(string(parse_report(out), "targets/0/finding"),
			"in touch_pages, called from handle, mostly in the kernel for page faults");
}

TEST(explain_finds_a_competitor)
{
	need_host();
	json_object *stack =
		check_cause(explain("handle -- " FIRST "./planted competitor"), "waiting",
			    "[\"handle\"]", "waiting for a CPU, most often behind hog ");

	assert_contains(string(stack, "competitor"), "hog ");
}

TEST(jit_code_is_named_from_its_perf_map)
{
	need_host();
	json_object *target = explain("handle -- " FIRST "./planted jit 300");

	must("rm %s", out);
	check_cause(target, "running", "[\"JS:*hot app.js:1\",\"handle\"]",
		    "running in JS:*hot app.js:1");
	must("funcstat top --batch -d 1 -- ./planted jit 1000000 >shown; cat shown; rm $(grep "
	     "^/tmp/perf shown)");
	assert_contains(out, "JS:*hot app.js:1");
}

/* An ended process that nobody has waited for is still in /proc, but has no root there. */
TEST(jit_code_is_named_after_its_process_has_ended)
{
	need_host();
	pid_t funcstat = start("env AWAIT=go funcstat explain --json -o run.json handle -- " FIRST
			       "./planted jit 300 >map");

	await("test -e started");
	kill(funcstat, SIGSTOP);
	must("touch go");
	await("grep zombie /proc/$(tr -cd 0-9 <map)/status");
	kill(funcstat, SIGCONT);
	assert_int_equal(finish(funcstat), 0);
	must("rm $(cat map)");
	check_cause(at(parse_report(read_file("run.json")), "targets/0"), "running",
		    "[\"JS:*hot app.js:1\",\"handle\"]", "running in JS:*hot app.js:1");
}

TEST(min_and_where_choose_the_calls_of_explain)
{
	json_object *target =
		explain("handle --min 20ms --where 'request > 450' -- ./planted sleep");

	assert_calls(target, 550, 550);
	assert_int_equal(number(target, "slow/threshold_ns"), 20000000);
	assert_true(number(target, "slow/calls") >= 6);
	assert_true(number(target, "typical/events/time/sum") <
		    number(target, "typical/calls") * 20000000);
	target = explain("handle -e faults --min faults=1000 -- ./planted faults 300");
	assert_int_equal(number(target, "slow/calls"), 3);
	must("funcstat explain handle --min 1000s -- ./planted sleep 100");
	assert_contains(out, "No call reached --min 1000s");
	refuses(2, "explain has no option --key", "explain a..b --key arg0 -- true");
}

GUEST_TEST(explain_finds_where_a_goroutine_was_parked)
{
	json_object *target = explain("main.answer --min 29ms -- ./goroutines serve");
	json_object *stack = check_cause(target, "blocked", "\"main.ask\",\"main.answer\"]",
					 "blocked in runtime.chanrecv1, called from main.ask");

	assert_string_equal(string(stack, "frames/0"), "runtime.gopark");
	assert_int_equal(number(target, "measured"), 800);
	assert_true(number(target, "slow/calls") >= 8);
	assert_true(number(stack, "ns") >= 8 * 25000000L);
}

TEST(a_goroutines_tree_shows_where_it_was_parked)
{
	need_host();
	json_object *rows = trace("main.answer --inside main.ask --min 29ms -- ./goroutines serve");

	for (size_t i = 0, found = 0; found < 8; i++) {
		json_object *calls = at(rows, text("%zu/calls", i));

		if (!json_object_array_length(calls))
			continue;
		assert_contains(json_object_to_json_string(at(calls, "0/waits")), "\"blocked\"");
		found++;
	}
}

TEST(explain_takes_spans)
{
	check_cause(explain("usual_work..flush --min 20ms -- ./planted sleep 300"), "blocked",
		    "\"usleep\",\"flush\",\"handle\",\"main\"", "blocked in usleep");
	assert_int_equal(number(explain("usdt:job:start..done -- ./given-O2 jobs 200"), "calls"),
			 200);
}

GUEST_TEST(explain_takes_kernel_functions)
{
	need_guest();
	json_object *target = explain("k:hrtimer_nanosleep --min 20ms -- ./planted sleep 300");

	assert_int_equal(number(target, "slow/calls"), 3);
	check_cause(target, "blocked", "\"schedule\",\"do_nanosleep\",\"hrtimer_nanosleep\"]",
		    "blocked in do_nanosleep, called from hrtimer_nanosleep");
	/* By now an earlier run has left BPF programs among the kernel's symbols. */
	target = explain("handle --min 20ms -- ./planted sleep 300");
	assert_string_equal(string(target, "slow/stacks/0/frames/0"), "__schedule");
	assert_string_equal(string(target, "slow/stacks/0/frames/1"), "schedule");
}

/* With no data to write, an fsync waits for the journal. */
GUEST_TEST(explain_names_the_kernels_own_wait)
{
	need_disk();
	must("mkdir disk && mount -t ext4 /dev/vda disk");
	json_object *target = explain("ext4_sync_file --min 1ns -- sh -c 'for i in $(seq 20); do "
				      "touch disk/$i; sync disk/$i; done'");
	json_object *stacks = at(target, "slow/stacks");

	must("umount disk");
	assert_contains(json_object_to_json_string_ext(stacks, 0),
			"\"schedule\",\"jbd2_log_wait_commit\",");
	for (size_t i = 0; i < json_object_array_length(stacks); i++)
		assert_contains(frames_of(json_object_array_get_idx(stacks, i)),
				"\"ext4_sync_file\"]");
	assert_contains(string(target, "finding"), "blocked in jbd2_log_wait_commit");
}

TEST(an_explanation_is_saved_shown_again_and_merged)
{
	need_host();
	json_object *target = explain("handle --show request --min 20ms -- ./planted mutex 300");

	must("funcstat report --json run.json | cmp - run.json && funcstat report run.json");
	assert_contains(out, "\nThe slowest ");
	assert_contains(out, "pthread_mutex_lock < take_turn < handle");
	assert_contains(out, "  request=200\n");
	must("funcstat report --folded run.json | grep '^slow;handle;take_turn;.*;\\[blocked\\] ' "
	     "| sed -n 1p | cut -d' ' -f2");
	assert_int_equal(strtol(out, NULL, 10), number(target, "slow/stacks/0/ns"));
	must("funcstat report --json run.json run.json");
	assert_int_equal(number(parse_report(out), "targets/0/slow/stacks/0/ns"),
			 2 * number(target, "slow/stacks/0/ns"));
	must("funcstat explain --html handle -- ./planted mutex 300 | grep -c 'class=flames'");
	assert_string_equal(out, "2\n");
}

TEST(a_go_call_that_lacks_off_cpu_is_marked_in_its_row)
{
	must("funcstat stat -e off-cpu main.wander main.mayPanic -- ./goroutines | grep -A2 "
	     "^off-cpu");
	char *row = strstr(out, "main.wander");

	assert_non_null(row);
	row[strcspn(row, "\n")] = '\0';
	assert_true(strstr(row, " ?") || strstr(row, " -"));
}

TEST(real_postgresql_waits_for_a_row_lock)
{
	need_servers();
	must(POSTGRES "initdb -N -A trust --no-locale data");
	pid_t server = start(
		POSTGRES "postgres -D data -k $PWD -h '' -F -c autovacuum=off -c jit=off 2>log");

	await(POSTGRES "pgbench -i -q");
	pid_t funcstat = start(
		"funcstat explain --json -o run.json usdt:postgresql:query__start..query__done "
		"-p %d --inherit --show 'str(arg0)' --ready-file ready 2>said",
		server);

	await("test -e ready");
	must("(echo 'begin; update pgbench_branches set bbalance = 1;'; sleep 2; echo 'commit;') "
	     "| " POSTGRES "psql -q & " POSTGRES "pgbench -n -T 3; wait");
	/* Such a mapping takes the breakpoints, and the kernel then leaks a USDT's uprobe. */
	must("grep '/postgres$' /proc/%d/maps", funcstat);
	assert_lacks(out, " r--p ");
	kill(funcstat, SIGINT);
	assert_int_equal(finish(funcstat), 0);
	json_object *target = at(parse_report(read_file("run.json")), "targets/0");

	check_cause(target, "blocked", "\"XactLockTableWait\"", "blocked in XactLockTableWait");
	assert_contains(string(target, "slowest/0/values/str(arg0)"), "UPDATE pgbench_branches");
	kill(server, SIGINT);
	assert_int_equal(finish(server), 0);
}

TEST(real_nginx_sends_a_large_file)
{
	need_servers();
	int port = configure_nginx();
	pid_t master = start(SERVER "nginx -p $PWD -e errors -c conf");
	char *get = text("curl --noproxy '*' -s http://127.0.0.1:%d", port);

	await("head -c 64M /dev/zero >large && %s/page", get);
	pid_t funcstat = start("funcstat explain --json -o run.json ngx_http_output_filter -p %d "
			       "--inherit --ready-file ready --min 200us 2>said",
			       master);

	await("test -e ready");
	must("for i in $(seq 8); do %s/'page?[1-99]' >/dev/null; %s/large | wc -c; done", get, get);
	kill(funcstat, SIGINT);
	assert_int_equal(finish(funcstat), 0);
	json_object *target = at(parse_report(read_file("run.json")), "targets/0");

	check_sums(at(target, "slow"));
	assert_contains(json_object_to_json_string(at(target, "slow/stacks")), "\"ngx_read_file\"");
	assert_contains(json_object_to_json_string(at(target, "slow/stacks")), "\"ngx_writev\"");
}
