/* A call that cannot be seen is explained. */
#include "e2e/e2e.h"

static json_object *work_of(pid_t target, const char *options)
{
	return row(measure("-e time work %s -p %d --ready-file ready", options, target), "work");
}

static pid_t start_family(void)
{
	pid_t target = start_waiting("./family children");

	await("test -n \"$(cat /proc/$(cut -d' ' -f1 /proc/%d/task/%d/children)/task/*/children)\"",
	      target, target);
	return target;
}

GUEST_TEST(inherit_follows_present_and_future_descendants)
{
	assert_calls(work_of(start_family(), ""), 0, 0);
	assert_contains(err, "2 child processes are not measured. Add --inherit");
	assert_contains(err, "1 child process was not measured. Add --inherit");
	pid_t target = start_family();

	start("sh -c 'AWAIT=ready ./family call'");
	assert_calls(work_of(target, "--inherit"), 321, 321);
	assert_contains(err, "4 measured processes ended during the run");
}

/* From Linux 7.0 a tracepoint's program is skipped while another task is preempted inside it. */
GUEST_TEST(inherit_loses_no_child_to_preemption)
{
	need_guest();
	assert_calls(work_of(start_waiting("./family interrupt 500"), "--inherit"), 500, 500);
	assert_contains(err, "502 measured processes ended during the run");
}

GUEST_TEST(a_process_whose_main_thread_has_left_is_measured)
{
	pid_t target = start_waiting("./family leave");

	await("grep -q zombie /proc/%d/status", target);
	assert_calls(work_of(target, ""), 7, 7);
}

GUEST_TEST(an_exec_by_a_second_thread_is_said_or_followed)
{
	work_of(start_waiting("./family exec"), "");
	assert_true(strstr(err, "a second thread called exec") ||
		    strstr(err, "the main thread ended"));
	assert_calls(work_of(start_waiting("./family exec"), "--inherit"), 7, 7);
	assert_lacks(err, "thread");
}

TEST(code_that_was_remapped_is_named)
{
	pid_t target = start_waiting("./family reread");

	refuses(1, "has remapped the code of 1 function", text("stat work -p %d", target));
	assert_calls(row(measure("-e time work -- ./family reread"), "work"), 0, 0);
	assert_contains(err, "If it remapped the code of");
}

TEST(a_file_that_is_not_the_one_that_runs_is_named)
{
	must("mkdir other; cp plain other/plain; cp plain app");
	measure("-e time other/plain:leaf -- ./plain");
	assert_contains(err, "/plain, and not the plain that has the probes");
	measure("-e time ./app:leaf -- ./plain");
	assert_contains(err, "the command never loaded /");
	assert_calls(row(measure("-e time -n 50 ./app:leaf -- sh -c './app 5; rm app; cp plain "
				 "app; ./app'"),
			 "leaf"),
		     5, 5);
	assert_contains(err, "app was replaced or removed during the run");
	assert_true(number(measure("-e time ./app:leaf -- sh -c 'rm app; cp plain app'"),
			   "gap_ns") > 0);
	assert_contains(err, "./app was replaced");
	measure("-e time leaf libc:getpid -- sh -c ./plain");
	assert_lacks(err, "never loaded");
	assert_lacks(err, "a process runs");
}

TEST(the_library_that_the_loader_takes_is_probed)
{
	need_host();
	must("echo 'int getpid(void); int main(void) { for (int i = 0; i < 50; i++) getpid(); }' "
	     ">a.c; "
	     "musl-gcc -o musl a.c");
	for (const char **name = (const char *[]){ "getpid", "libc:getpid", NULL }; *name; name++)
		assert_calls(row(measure("-e time %s -- ./musl", *name), "getpid"), 50, 50);
	must("mkdir -p lib/glibc-hwcaps/x86-64-v2; echo 'int getpid(void) { return 1; }' >b.c; "
	     "cc -shared -o lib/libb.so b.c; cp lib/libb.so lib/glibc-hwcaps/x86-64-v2; cc -o "
	     "glibc a.c -Llib -lb");
	json_object *run = measure("-e time libb:getpid -- env LD_LIBRARY_PATH=lib ./glibc");

	assert_calls(row(run, "getpid"), 50, 50);
	assert_contains(string(run, "targets/0/object"), "x86-64-v2");
}

GUEST_TEST(calls_outside_the_cgroup_are_said)
{
	need_guest();
	must("mkdir -p /sys/fs/cgroup/empty");
	assert_calls(row(measure("-e time -G empty leaf -- ./plain"), "leaf"), 0, 0);
	assert_contains(err, "100 calls were left out, for being outside the cgroup of -G");
}

TEST(ends_of_a_span_that_never_began_are_said)
{
	/* The end comes first in each call. */
#ifdef __x86_64__
	const char *span = "with_data+0x15..with_data+0x7";
#else
	const char *span = "with_data+0x1c..with_data+0x4";
#endif

	measure("-e time %s -- ./shapes exits", span);
	assert_contains(err, "came 10 times with no beginning");
}

TEST(functions_that_share_an_address_are_said)
{
	measure("-e time real_name -- ./names");
	assert_contains(err, "real_name shares its address with other_name");
	measure("-e time libc:malloc libc:read -- ./names");
	assert_lacks(err, "shares its address");
}
