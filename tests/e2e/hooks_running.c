/* Hooks in processes that are already running. */
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "e2e/servers.h"

#define HOT "served windowed looping jumping"

enum {
	CALLS = 100 /* of served(), for each answer */
};

static pid_t start_server(const char *command)
{
	unlink("started");
	pid_t server = start("%s >answers 2>ids", command);

	await("test -e started");
	return server;
}

/* Gives whether its code is as it was. */
static bool ask(pid_t server)
{
	size_t before = strlen(read_file("answers"));

	assert_int_equal(kill(server, SIGUSR1), 0);
	for (int waits = 0; strlen(read_file("answers")) == before; waits++) {
		if (waits > 60000 || waitpid(server, NULL, WNOHANG) > 0)
			fail_msg("the server has not answered: %s", read_file("ids"));
		usleep(1000);
	}
	return !strncmp(read_file("answers") + before, "same", strlen("same"));
}

static void end_server(pid_t server)
{
	assert_true(ask(server));
	kill(server, SIGTERM);
	assert_int_equal(finish(server), 0);
}

static json_object *count_exactly(const char *arguments, pid_t server)
{
	pid_t funcstat = start_funcstat(text("--hook %s", arguments), server);

	assert_false(ask(server));
	json_object *run = stop_funcstat(funcstat);

	assert_calls(row(run, "served"), CALLS, CALLS);
	assert_true(ask(server));
	return run;
}

/* The bytes that it has mapped, and its descriptors. Other threads' stacks come and go. */
static char *belongings(pid_t server)
{
	must("grep VmSize /proc/%d/status; ls /proc/%d/fd /proc/%d/task", server, server, server);
	return out;
}

/* `make soak` sets the variable. */
static int repeats(int usual)
{
	return getenv("SOAK") ? 1000 : usual;
}

GUEST_TEST(hooks_go_into_a_running_process_and_come_out)
{
	for (const char **name = (const char *[]){ "./server", "./server-static", NULL }; *name;
	     name++) {
		pid_t server = start_server(*name);

		assert_string_equal(string(row(count_exactly(HOT, server), "served"), "probe"),
				    "hook");
		assert_contains(read_file("said"), "the longest pause of a process");
		char *first = belongings(server);

		for (int i = 0; i < 3; i++)
			count_exactly(HOT, server);
		assert_string_equal(belongings(server), first);
		/* Probes need the file's own pages. */
		pid_t funcstat = start_funcstat("served", server);

		ask(server);
		assert_calls(row(stop_funcstat(funcstat), "served"), CALLS, CALLS);
		end_server(server);
	}
}

ARM64_TEST(hooks_in_a_running_process_read_counters_and_close_them)
{
	pid_t server = start_server("./server");

	must("ls /proc/%d/fd", server);
	char *before = out;

	assert_always(row(count_exactly("-e faults served", server), "served"), "faults", 0);
	must("ls /proc/%d/fd", server);
	assert_string_equal(out, before);
	if (has_exact_pmu()) {
		json_object *served =
			row(count_exactly("-e instructions:u served", server), "served");

		/* Two for the constant, one to multiply and add, and the return. */
		assert_always(served, "instructions:u", 4);
	}
	end_server(server);
}

static int events_of_served(const char *arguments, pid_t server)
{
	json_object *run = count_exactly(text("served %s", arguments), server);

	return json_object_object_length(at(row(run, "served"), "events"));
}

ARM64_TEST(default_counters_give_way_where_tail_calls_would_slow_a_running_process)
{
	need_exact_pmu();
	pid_t server = start_server("./server");

	must("echo 1 >/proc/sys/kernel/perf_user_access");
	assert_int_equal(events_of_served("hands_over", server), 1);
	assert_contains(read_file("said"), "only time is measured");
	assert_int_equal(events_of_served("hands_over looping", server), 3);
	assert_int_equal(events_of_served("hands_over --min cycles=1", server), 3);
	assert_int_equal(events_of_served("hands_over -e cycles,instructions", server), 3);
	assert_lacks(read_file("said"), "tail calls");
	must("echo 0 >/proc/sys/kernel/perf_user_access");
	end_server(server);
}

ARM64_TEST(hooks_come_and_go_while_threads_spin_and_take_signals)
{
	pid_t server = start_server("./server busy");

	for (int i = 0; i < repeats(getenv("FUNCSTAT_GUEST") ? 6 : 48); i++) {
		struct kept *mark = kept_so_far();
		json_object *run = measure("--hook %s %s %s -p %d", i % 2 ? "--tree" : "",
					   i / 2 % 2 ? "--max-overhead 10% -d 20ms" : "-n 200",
					   i % 3 ? HOT : "windowed libc:*sleep", server);

		assert_true(row_count(run) > 0);
		assert_true(ask(server));
		forget_since(mark);
	}
	/* Only a room that a sleeping handler returns to is kept. */
	must("grep -c -e '---s.*/dev/zero' /proc/%d/maps", server);
	assert_in_range(strtol(out, NULL, 10), 1, 4);
	end_server(server);
}

ARM64_TEST(waits_go_on_while_hooks_come_and_go)
{
	pid_t server = start_server("./server waiting-in-epoll");

	count_exactly("served libc:read libc:poll libc:epoll_wait libc:sigsuspend", server);
	count_exactly("'libc:*' served", server);
	end_server(server);
}
UNDER_BUDGET(NULL, waits_go_on_while_hooks_come_and_go)

ARM64_TEST(a_stopped_process_stays_stopped_under_hooks)
{
	pid_t server = start_server("./server paired");
	char *is_stopped = text("! grep -L 'State:.T' /proc/%d/task/*/status | grep .", server);

	kill(server, SIGSTOP);
	await("%s", is_stopped);
	kill(server, SIGUSR1);
	pid_t funcstat = start_funcstat("--hook served", server);

	await("%s", is_stopped);
	assert_string_equal(read_file("answers"), "");
	kill(server, SIGCONT);
	await("test $(wc -l <answers) = 2");
	kill(server, SIGSTOP);
	await("%s", is_stopped);
	assert_calls(row(stop_funcstat(funcstat), "served"), 2 * CALLS, 2 * CALLS);
	await("%s", is_stopped);
	kill(server, SIGCONT);
	end_server(server);
}
UNDER_BUDGET(NULL, a_stopped_process_stays_stopped_under_hooks)

/* Gives false once funcstat has fewer steps than that. */
static bool kill_at(int step, pid_t server)
{
	int status =
		sh("DIE_AT=%d LD_PRELOAD=./libdies.so funcstat stat --hook -e time -d 1ms %s " HOT
		   " -p %d",
		   step, step % 2 ? "--max-overhead 10%" : "", server);

	if (status && status != 128 + SIGKILL)
		fail_msg("status %d at step %d: %s", status, step, err);
	ask(server);
	return status;
}

static void kill_at_each_step(pid_t server)
{
	int stride = getenv("ALL") ? 1 : 23, step = 1;

	for (; kill_at(step, server); step += stride)
		count_exactly("-e time " HOT, server);
	assert_in_range(step, 100, 1000);
	/* Each of these also has to clean up after the one before. */
	for (step = 1; kill_at(step, server);)
		step += stride;
	count_exactly(HOT, server);
	end_server(server);
}

ARM64_TEST(a_waiting_process_survives_a_kill_of_funcstat_at_each_step)
{
	/* As under gdb, so that its stack is at the very end of the address space. */
	int usual = personality(ADDR_NO_RANDOMIZE);
	pid_t server = start_server("env -i ./server waiting");

	personality(usual);
	kill_at_each_step(server);
}

ARM64_TEST(a_busy_process_survives_a_kill_of_funcstat_at_each_step)
{
	kill_at_each_step(start_server("./server busy"));
}

TEST(the_hooks_of_a_killed_funcstat_are_dormant_until_the_next)
{
	pid_t server = start_server("./server"), funcstat = start_funcstat("--hook " HOT, server);

	refuses(1, "another funcstat is hooking it", text("stat --hook served -p %d", server));
	kill(funcstat, SIGKILL);
	finish(funcstat);
	assert_false(ask(server));
	measure("served -d 1ms -p %d", server);
	assert_contains(err, "has the hooks of another funcstat");
	count_exactly("served", server);
	end_server(server);
}

ARM64_TEST(hooks_count_only_the_threads_of_t)
{
	pid_t server = start_server("./server paired");

	await("test -s ids");
	long tid = strtol(read_file("ids"), NULL, 10);
	pid_t funcstat = start("funcstat stat --hook --json -o run.json served --by thread -t %ld "
			       "--ready-file ready",
			       tid);

	await("test -e ready");
	ask(server);
	await("test $(wc -l <answers) = 2");
	json_object *run = stop_funcstat(funcstat);

	assert_int_equal(row_count(run), 1);
	assert_calls(at(run, "targets/0"), CALLS, CALLS);
	assert_int_equal(number(run, "targets/0/tid"), tid);
}

static pid_t fork_server(pid_t server)
{
	must(": >>ids; wc -l <ids");
	long before = strtol(out, NULL, 10);

	kill(server, SIGUSR2);
	await("test $(wc -l <ids) -gt %ld && tail -1 ids", before);
	return (pid_t)strtol(out, NULL, 10);
}

ARM64_TEST(hooks_follow_children_only_with_inherit_and_leave_them_clean)
{
	for (int inherit = 0; inherit < 2; inherit++) {
		pid_t server = start_server("./server"), early = fork_server(server),
		      funcstat = start_funcstat(
			      inherit ? "--hook served --inherit" : "--hook served", server),
		      late = fork_server(server), later = fork_server(late);

		assert_int_equal(ask(early), !inherit);
		ask(late);
		ask(later);
		ask(server);
		assert_calls(row(stop_funcstat(funcstat), "served"), inherit ? 4 * CALLS : CALLS,
			     inherit ? 4 * CALLS : CALLS);
		assert_int_equal(!strstr(read_file("said"), "Add --inherit"), inherit);
		assert_true(ask(early) && ask(late) && ask(later) && ask(server));
		kill(-server, SIGTERM);
		assert_int_equal(finish(server), 0);
	}
}
UNDER_BUDGET(NULL, hooks_follow_children_only_with_inherit_and_leave_them_clean)

/* Gives false if no fork fell into that time. */
static bool children_stay_whole(bool while_attaching)
{
	must("rm -f now enough; %s", while_attaching ? "touch now" : "");
	pid_t server = start_server("./server forking"),
	      funcstat = start_funcstat("--hook 'libc:*'", server);

	must("touch now");
	stop_funcstat(funcstat);
	must("touch enough");
	measure("--hook --inherit -d 1ms 'libc:*' -p %d", server);
	assert_lacks(err, "missing");
	kill(-server, SIGKILL);
	finish(server);
	return *read_file("ids");
}

TEST(children_that_are_forked_while_hooks_go_in_can_be_hooked_again)
{
	need_host();
	for (int tries = 0, forked = 0; forked < 2; tries++) {
		assert_in_range(tries, 0, 50);
		forked += children_stay_whole(true);
	}
}

TEST(no_thread_runs_while_the_pages_move_back)
{
	need_host();
	assert_false(children_stay_whole(false));
}

TEST(children_that_end_while_they_are_hooked_are_not_complained_of)
{
	need_host();
	for (int i = 0; i < 4; i++) {
		pid_t server = start_server("taskset -c 0 ./server leaving");

		must("taskset -c 0 funcstat stat --hook --inherit -d 1ms 'libc:*' -p %d", server);
		assert_lacks(err, "missing");
		assert_lacks(err, "idle hooks");
		end_server(server);
	}
}

ARM64_TEST(hooks_reach_into_a_container)
{
	must("mkdir -p root/proc && cp server-static root/app");
	pid_t outside = start("unshare -m -p -n -i -f sh -c 'mount -t proc proc root/proc && exec "
			      "chroot root /app' >answers");

	await("test -e root/started && cat /proc/%d/task/%d/children", outside, outside);
	json_object *run = count_exactly("served --by caller", (pid_t)strtol(out, NULL, 10));

	assert_string_equal(string(run, "targets/0/caller"), "answer");
}

TEST(hooks_need_no_root_in_the_users_own_process)
{
	need_host();
	must("chmod 777 . && mkdir own && cp server \"$(command -v funcstat)\" own");
	pid_t server = start_server(NOBODY "own/server"),
	      funcstat = start(NOBODY "own/funcstat stat --hook --json -o run.json served -p %d "
				      "--ready-file ready",
			       server);

	await("test -e ready");
	assert_false(ask(server));
	assert_calls(row(stop_funcstat(funcstat), "served"), CALLS, CALLS);
	end_server(server);
	server = start_server("own/server");
	assert_int_equal(sh(NOBODY "own/funcstat stat --hook served -p %d", server), 1);
	assert_contains(err, "no permission to look into process");
}

static void is_refused(pid_t process, const char *target, const char *reason)
{
	must("cat /proc/%d/maps", process);
	char *before = out;

	refuses(1, reason, text("stat --hook %s -d 1ms -p %d", target, process));
	assert_contains(err, "Leave --hook out, and probes");
	must("cat /proc/%d/maps", process);
	assert_string_equal(out, before);
}

ARM64_TEST(hooks_refuse_a_process_that_they_could_harm)
{
	pid_t server = start_server("./server deadly");

	is_refused(server, "served", "its seccomp filter could kill it for mremap");
	end_server(server);
	is_refused(start_server("./server changed"), "served", "its code is not that of");
	server = start_server("./server");
	assert_int_equal(ptrace(PTRACE_SEIZE, server, 0, 0), 0);
	is_refused(server, "served", text("process %d is tracing it", getpid()));
	kill(server, SIGKILL);
	server = start_server("./server");
	pid_t funcstat = start_funcstat("served", server);

	is_refused(server, "served", "its code is not that of");
	stop_funcstat(funcstat);
	server = start("./goroutines idle");
	await("test -e idle");
	refuses(1, "Leave --hook out, and probes", text("stat --hook main.grow -p %d", server));
}

ARM64_TEST(hooks_take_a_harmless_filter_and_say_when_one_stops_them)
{
	pid_t server = start_server("./server filtered");

	count_exactly("served", server);
	end_server(server);
	server = start_server("./server refusing");
	refuses(1, "cannot hook process", text("stat --hook served -p %d", server));
	end_server(server);
}

/* systemd's MemoryDenyWriteExecute is the first where the kernel has that, and else a filter. */
TEST(hooks_go_into_a_process_that_may_write_no_code)
{
	pid_t server = start_server("./server unprotectable");

	count_exactly("served", server);
	end_server(server);
	need(sh("./intrudes forbid ./plain") != 77, "Linux 6.3");
	server = start_server("./server unwritable");
	count_exactly("served", server);
	end_server(server);
}
UNDER_BUDGET(NULL, hooks_go_into_a_process_that_may_write_no_code)

static void come_and_go(const char *targets, pid_t server, pid_t load)
{
	for (int i = 0; i < repeats(12); i++) {
		struct kept *mark = kept_so_far();

		measure("--hook --inherit -d 20ms %s -p %d", targets, server);
		assert_lacks(err, "missing");
		assert_lacks(err, "idle hooks");
		assert_int_equal(waitpid(load, NULL, WNOHANG), 0);
		forget_since(mark);
	}
	fclose(fopen("enough", "w"));
	assert_int_equal(finish(load), 0);
}

/* The command has to fail for any request that does. */
static pid_t start_load(const char *command)
{
	FILE *script = fopen("load", "w");

	fprintf(script, "until test -e enough; do %s || exit 1; done\n", command);
	fclose(script);
	return start("sh load >load.log");
}

TEST(redis_is_hooked_under_load)
{
	need_servers();
	pid_t server = start(SERVER "redis-server --port 0 --unixsocket socket --save '' >log");

	await(SERVER "redis-cli -s socket set key value | grep OK");
	pid_t load = start_load(SERVER
				"redis-benchmark -s socket -n 20000 -t set,incr,lpush,lpop -q"),
	      funcstat = start_funcstat("--hook '*Command'", server);

	must(SERVER "redis-cli -s socket -r 300 get key | uniq -c");
	assert_contains(out, " 300 value\n");
	json_object *run = stop_funcstat(funcstat);

	assert_calls(row(run, "getCommand"), 300, 300);
	come_and_go("'redis-server:*'", server, load);
	must(SERVER
	     "redis-cli -s socket info commandstats | grep -v 'rejected_calls=0,failed_calls=0'");
	assert_lacks(out, "cmdstat");
}

TEST(nginx_is_hooked_under_load)
{
	need_servers();
	char *get = text("curl --noproxy '*' -s 'http://127.0.0.1:%d", configure_nginx());
	pid_t master = start(SERVER "nginx -p $PWD -e errors -c conf");

	await("%s/page' | grep hello", get);
	come_and_go("'nginx:*'", master,
		    start_load(text("%s/page?[1-500]' | uniq -c | grep ' 500 hello'", get)));
	pid_t funcstat = start_funcstat("--hook --inherit ngx_http_process_request", master);

	must("%s/page?[1-50]'; cat /proc/%d/task/%d/children >before; kill -HUP %d", get, master,
	     master, master);
	await("for old in $(cat before); do test ! -e /proc/$old || exit 1; done");
	must("%s/page?[1-50]'", get);
	assert_calls(row(stop_funcstat(funcstat), "ngx_http_process_request"), 100, 100);
	assert_lacks(read_file("errors"), "signal 11");
	assert_lacks(read_file("errors"), "[alert]");
}

TEST(postgresql_is_hooked_under_load)
{
	need_servers();
	must(POSTGRES "initdb -N -A trust --no-locale data");
	pid_t server = start(
		POSTGRES "postgres -D data -k $PWD -h '' -F -c autovacuum=off -c jit=off 2>log");

	await(POSTGRES "pgbench -i -q");
	pid_t load = start_load(POSTGRES "pgbench -n -c 2 -t 300 | grep 'processed: 600/600'"),
	      funcstat = start_funcstat("--hook --inherit pg_sleep 'heap_*'", server);

	must(POSTGRES "psql -c 'select pg_sleep(0) from generate_series(1, 7)'");
	assert_calls(row(stop_funcstat(funcstat), "pg_sleep"), 7, 7);
	come_and_go("'Exec*' 'heap_*' 'LWLock*'", server, load);
	kill(server, SIGINT);
	assert_int_equal(finish(server), 0);
	assert_lacks(read_file("log"), "ERROR");
	assert_lacks(read_file("log"), "terminated by signal");
}
